"""The `[data]` table, and the scores that the built-in engine gives."""

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PrivateAttr, model_serializer, model_validator

from tui_hpt.config.base import Refusal, Section, require_plain
from tui_hpt.errors import suggest

SMALL_SETS = ("digits", "iris", "wine", "breast-cancer", "diabetes")
IDX_SETS = ("mnist", "fashion-mnist", "idx")
TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".tab",
    ".data",
    ".parquet",
    ".pq",
    ".gz",
    ".dat",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
)

CLASSIFICATION_METRICS = ("accuracy", "error", "balanced_accuracy", "loss")
REGRESSION_METRICS = ("rmse", "mae", "r2", "loss")
BUILT_IN_METRICS = tuple(dict.fromkeys(CLASSIFICATION_METRICS + REGRESSION_METRICS))
SIZE_METRIC = "parameters"
"""The number of a model's weights. It is among the scores where a preset names it."""
MAXIMIZED = ("accuracy", "balanced_accuracy", "r2")
LOSS_NAMES = ("loss", "val_loss", "valid_loss")
"""What a validation loss may be called. It decides between members whose metric ties."""

READING_KEYS = (
    "sheet",
    "encoding",
    "separator",
    "header",
    "totals",
    "decimal",
    "date_format",
    "missing",
    "ignore_case",
)
"""How a table file is to be read, whatever it is then used for."""
_COLUMN_KEYS = ("target", "inputs", "drop", "categorical", "numeric", "mark_missing", "weight")
_TABLE_KEYS = (*READING_KEYS, *_COLUMN_KEYS, "split", "split_by", "valid_file", "test_file")
KEYS = {
    "small": ("valid", "test"),
    "idx": ("path", "valid"),
    "table": (*_TABLE_KEYS, "task", "valid", "test"),
    "npz": ("task", "valid", "test"),
    "function": ("task", "valid", "test", "workers", "options"),
}
"""The keys that only some forms of source use."""


def form_of(source: str) -> str | None:
    if source in SMALL_SETS + IDX_SETS:
        return "small" if source in SMALL_SETS else "idx"
    suffix = PurePath(source).suffix.lower()
    return (
        "function" if ".py:" in source else "npz" if suffix == ".npz" else "table" if suffix in TABLE_SUFFIXES else None
    )


def _source(value: str) -> str:
    name = value.strip().lower().replace("_", "-").replace(" ", "-")
    if name in SMALL_SETS + IDX_SETS:
        return name
    if form := form_of(value):
        return _reference(value) if form == "function" else value
    hint = suggest(value, SMALL_SETS + IDX_SETS)
    raise ValueError(
        f"'{value}' is not a data set, a CSV, TSV, Excel, Parquet or NPZ file, or file.py:function. {hint}"
    )


def _reference(value: str) -> str:
    if not re.fullmatch(r"(?s).+\.py:[^\W\d]\w*", value):
        raise ValueError(f"should be a file and a name in it, as in \"net.py:build\", not '{value}'")
    return value


def _names(value: Any) -> Any:
    """A column's position, or a marker such as -999, is typed as a number."""
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) in (int, float) else item for item in items]


def _encoding(name: str) -> str:
    try:
        b"text".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError(f"'{name[:40]}' is not an encoding that Python knows, such as utf-8 or cp1251") from None
    return name


def _separator(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError('should be one character such as ";", or "tab" or "space"')
    return text


Reference = Annotated[str, AfterValidator(_reference)]
Names = Annotated[list[str], BeforeValidator(_names)]


class Data(Section):
    model_config = ConfigDict(defer_build=False)  # A preset serialises it by its own class, which must be ready.

    source: Annotated[str, AfterValidator(_source)] | None = None
    """digits, iris, wine, breast-cancer, diabetes, mnist, fashion-mnist, idx, a file, or `"file.py:function"`."""
    path: str | None = None
    """The folder with the IDX files. Without it, MNIST and Fashion-MNIST are downloaded once."""
    target: Names = []
    """A table's column to predict, or several for regression. Without a header, its position, counted from 1."""
    task: Literal["classification", "regression"] | None = None
    """By default labels, and a few whole numbers that repeat, are classes."""
    inputs: Names = []
    """The only columns to learn from. By default all but ids, free text and dates."""
    drop: Names = []
    """Columns to leave out."""
    categorical: Names = []
    """Columns to take as categories, with their text as it is, whatever they look like."""
    numeric: Names = []
    """Columns to take as numbers, even if they look like codes or ids. Dates count in seconds."""
    mark_missing: bool = True
    """A column of numbers with gaps gets one more input, which says where they were."""
    weight: str | None = None
    """A column that weights each row, in the loss and in every score."""
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0)]] | None = None
    """Weights classes in the loss: `"balanced"`, or a table such as `{ rare = 5 }`."""
    normalize: Literal["total", "feature", "unit", "none"] | None = None
    """Fitted on the training split. By default `total` for images, `none` for a function, and else `feature`."""
    split: Literal["random", "time", "group"] | None = None
    """`random` is stratified, and the default unless the table holds dates."""
    split_by: str | None = None
    """The column with the time or the group."""
    valid: float | None = Field(None, gt=0, lt=1)
    """Share of the rows for validation: 0.2 by default, or the last sixth of IDX training files."""
    test: float | None = Field(None, ge=0, lt=1)
    """Share of the rows for the test split: 0.2 by default, or none if you bring a validation split."""
    valid_file: str | None = None
    """A table with the validation rows."""
    test_file: str | None = None
    """A table with the test rows."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the split alone, so that runs under different seeds are scored on the same rows."""
    sheet: str | None = None
    """A workbook's sheet. By default the first."""
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    """Such as `"cp1251"`. UTF-8, UTF-16 and cp1252 are recognised."""
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    """Between a table's cells: a character, `"tab"`, or `"space"` for any run of spaces. By default it is found."""
    header: bool | None = None
    """Whether the first row names the columns, where the table leaves it in doubt."""
    totals: bool | None = None
    """Whether the last row is totals, and so left out. By default, if it adds up."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the table leaves it in doubt."""
    date_format: str | None = None
    """Such as `"%d/%m/%Y"`, where the table leaves it in doubt."""
    missing: Names | None = None
    """The cells that mark a gap besides a blank, such as `["NA", "-999"]`. By default NA, NaN, null, ? and the like."""
    ignore_case: bool | None = None
    """Whether labels that differ in letter case are one. By default only a word's stray spellings are."""
    workers: int = Field(0, ge=0, le=256)
    """Processes that read a Dataset."""
    options: Annotated[dict[str, Any], AfterValidator(require_plain)] = {}
    """Keyword arguments for the function."""

    @property
    def form(self) -> str | None:
        return form_of(self.source) if self.source else None

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that this data can have, as far as is known before it is read."""
        if self.source == "diabetes" or self.task == "regression":
            return REGRESSION_METRICS
        return CLASSIFICATION_METRICS if self.task or self.form in ("small", "idx") else BUILT_IN_METRICS

    def shares_beside(self, given: Collection[str] = ()) -> tuple[float, float]:
        """The shares of the source for validation and test, when the user brings the splits in `given`."""
        for name in ("valid", "test"):
            if name in given and getattr(self, name):
                raise Refusal(f"data.{name}", f"would be ignored, since you bring the {name} split")
        own = "valid" in given or "test" in given
        return 0 if "valid" in given else self.valid or 0.2, (0 if own else 0.2) if self.test is None else self.test

    def files(self) -> list[str]:
        own = [self.source] if self.form in ("table", "npz", "function") else []
        return [file for file in (*own, self.valid_file, self.test_file) if file]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (form := self.form):
            return self
        for name in {key for keys in KEYS.values() for key in keys} - {*KEYS[form]}:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise Refusal(f"data.{name}", f"would be ignored with this source. It goes with: {_users_of(name)}")
        if self.source == "idx" and not self.path:
            raise Refusal("data.path", "should name the folder with the IDX files")
        if form == "table" and not self.target:
            raise Refusal("data.target", "is missing: name the column to predict")
        if self.split == "group" and not self.split_by:
            raise Refusal("data.split_by", "should name the column that holds the group")
        if self.split_by and self.split not in ("time", "group"):
            raise Refusal("data.split", 'should be "time" or "group", to say what split_by holds')
        given = [name for name, file in (("valid", self.valid_file), ("test", self.test_file)) if file]
        if form != "idx" and sum(self.shares_beside(given)) >= 1:
            raise Refusal("data.valid", "with data.test, it leaves no rows to train on")
        return self


def _users_of(key: str) -> str:
    words = {
        "small": "scikit-learn's sets",
        "idx": "IDX files",
        "table": "tables",
        "npz": "NPZ files",
        "function": "functions",
    }
    return ", ".join(words[form] for form, keys in KEYS.items() if key in keys)


class TrainerData(Data):
    """An own loop reads its own data, so its `[data]` table may hold anything."""

    _table: dict[str, Any] = PrivateAttr({})

    @classmethod
    def of(cls, table: Any) -> "TrainerData":
        if not isinstance(table, dict):
            raise ValueError("should be a table")
        made = cls()
        made._table = require_plain(table)
        return made

    @model_serializer
    def table(self) -> dict[str, Any]:
        return dict(self._table)

    def files(self) -> list[str]:
        return [value for key in ("source", "path") if isinstance(value := self._table.get(key), str)]
