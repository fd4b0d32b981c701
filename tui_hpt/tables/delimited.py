"""Any text file or workbook as the one form that DuckDB reads: UTF-8 with a separator between the cells."""

import csv
import gzip
import re
import shutil
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from tui_hpt.errors import InputError, suggest
from tui_hpt.tables.options import Options

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SPACES = " "
"""As a separator, it stands for any run of spaces and tabs."""
NOT_DECODED = 'cannot be decoded. Name its encoding, as in data.encoding = "cp1251", or save it as CSV UTF-8'
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_BLOCK_BYTES = 2**17


@dataclass
class Delimited:
    path: Path
    separator: str
    widest: int
    """The most cells in one of the first lines."""
    notes: list[str]
    escapes_quotes: bool = False
    """Its first lines have a backslash before a quote that does not end a cell."""


def prepare(path: Path, scratch: Path, options: Options, usual: Options) -> Delimited:
    """The file itself if it has that form, or else a copy in the folder `scratch`."""
    if path.suffix.lower() in WORKBOOKS:
        rows, notes = _sheet(path, options.sheet, usual.sheet)
        return Delimited(_written(rows, scratch / "sheet.csv"), ",", len(rows[0]), notes)
    try:
        encoding = options.encoding or _encoding(path, usual.encoding or "cp1252")
        is_utf8 = encoding.lower() in ("ascii", "utf-8", "utf-8-sig")
        with open_file(path, "rt", encoding="utf-8-sig" if is_utf8 else encoding) as text:
            lines = [line for line in text.read(10**6).splitlines() if line.strip()][:40]
            separator = options.separator or _separator(lines)
            text.seek(0)
            if separator == SPACES:
                copy = _written(_split_at_spaces(text), scratch / "spaced.csv")
                found = Delimited(copy, ",", max(map(len, _split_at_spaces(lines)), default=0), [])
            else:
                found = Delimited(path, separator, max((line.count(separator) + 1 for line in lines), default=0), [])
                found.escapes_quotes = any(re.search(rf'\\"[^{re.escape(separator)}]', line) for line in lines)
                if not is_utf8:
                    found.path = scratch / "decoded.csv"
                    with found.path.open("w", encoding="utf-8") as out:
                        shutil.copyfileobj(text, out)
    except UnicodeError:
        raise InputError(f"{path} {NOT_DECODED}") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    if not options.encoding and encoding.lower() not in _UNICODE:
        found.notes.append(f"Read as {encoding} text; data.encoding overrides that")
    return found


def open_file(path: Path, mode: str, **how: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **how)


def _encoding(path: Path, code_page: str) -> str:
    """Code pages cannot be told from each other by a table's few words, so only one is on offer."""
    import chardet

    with open_file(path, "rb") as file:
        first = file.read(_BLOCK_BYTES)
        later = (block for block in iter(partial(file.read, _BLOCK_BYTES), b"") if not block.isascii())
        sample = next(later, first) if first.isascii() else first
    return (
        chardet.detect(sample, include_encodings=[*_UNICODE, code_page], no_match_encoding="utf-8")["encoding"]
        or "utf-8"
    )


def _separator(lines: list[str]) -> str:
    """DuckDB's own sniffer favours whichever makes the most columns, and so cuts at decimal commas."""
    import clevercsv

    sample = lines[: max(3, 20_000 * len(lines) // max(1, sum(map(len, lines))))]
    dialect = clevercsv.Sniffer().sniff("\n".join(sample).replace("\0", ""), delimiters=list(",;\t|"))
    separator = (dialect and dialect.delimiter) or ","
    last = sample[len(sample) // 2 :]  # Titles come first.
    widths = {len(row) for row in _split_at_spaces(last)}
    if len(widths) != 1 or widths == {1}:
        return separator
    # Some files align their columns with spaces, and have a tab before the last.
    is_aligned = separator == "\t" and all(re.search(r"\d +[-\d]\S* +[-\d]", line) for line in last)
    has_spare_tabs = separator == "\t" and len({len(row) for row in _split_at_spaces(sample)}) == 1
    is_aligned |= (
        has_spare_tabs and any("\t\t" in line.strip() for line in sample) and not any(" " in line for line in sample)
    )
    is_in_all = all(separator in re.sub(r'"[^"]*"', "", line) for line in last)
    return separator if is_in_all and not is_aligned else SPACES


def _split_at_spaces(lines: Iterable[str]) -> Iterable[list[str]]:
    return csv.reader(
        (line.replace("\t", " ").strip().removeprefix("# ") for line in lines), delimiter=" ", skipinitialspace=True
    )


def _sheet(path: Path, name: str | None, usual_name: str | None) -> tuple[list[list[Any]], list[str]]:
    """The cells of one sheet, and a note if there are others."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            if name and name not in names:
                raise InputError(f"data.sheet: {path} has no sheet '{name}'. {suggest(name, names)}")
            chosen = name or (usual_name if usual_name in names else names[0])
            rows = workbook.get_sheet_by_name(chosen).to_python()
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    others = ", ".join(repr(other) for other in islice((one for one in names if one != chosen), 12))
    choice = f"data.sheet chooses another: {others}"
    if not rows:
        raise InputError(f"{path}: the sheet '{chosen}' is empty" + (f"; {choice}" if others else ""))
    notes = [f"Read the sheet '{chosen}'; {choice}"] if others and not name else []
    return [[_as_shown(cell) for cell in row] for row in rows], notes


def _as_shown(cell: Any) -> Any:
    """A workbook keeps whole numbers as floats too."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _written(rows: Iterable[list[Any]], path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path
