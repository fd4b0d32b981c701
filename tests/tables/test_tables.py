import math
import re
from pathlib import Path

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tui_hpt.errors import InputError
from tui_hpt.tables.options import Options
from tui_hpt.tables.table import open_table

CLEAN = 'kind,size,count,note\ncat,1.5,1200,"a, b"\ndog,-2.25,30,c\ncat,,4500,c\ndog,4.0,7,"a, b"\ncat,0.5,12,c\n'
EXPECTED = {
    "kind": ["cat", "dog", "cat", "dog", "cat"],
    "size": [1.5, -2.25, None, 4.0, 0.5],
    "count": [1200, 30, 4500, 7, 12],
    "note": ["a, b", "c", "c", "a, b", "c"],
}
EUROPEAN = re.sub(r"(\d)\.(\d)", r"\1,\2", CLEAN.replace(",", ";").replace("a; b", "a, b"))


def read(content, name="t.csv", **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    found = {}
    with open_table(Path(name), Options(**options)) as table:
        for column in map(table.column, table.names):
            column.require_sound()
            found[column.name] = [
                None if math.isnan(value) else column.labels[int(value)] if column.labels else value
                for value in column.values
            ]
    return found


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t").replace("a\t b", "a, b"),
    "semicolons and decimal commas": EUROPEAN,
    "European thousands": EUROPEAN.replace("1200", "1.200").replace("4500", "4.500"),
    "English thousands": CLEAN.replace("1200", '"1,200"'),
    "a title": "Animals of 2024\n\n" + CLEAN,
    "a title as a spreadsheet saves it": "Animals,,,\n,,,\n" + CLEAN,
    "a title over decimal commas": "Tiere, gezählt\n\n" + EUROPEAN,
    "blank rows": CLEAN.replace("\ndog", "\n\n,,,\n   \ndog") + "\n\n",
    "stray spaces": CLEAN.replace("dog,", " dog , ").replace("size", " size "),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "a row of totals": CLEAN + "Total,3.75,5749,\n",
    "a short row of totals after a gap": CLEAN + "\n,Grand total:,5749\n",
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ", ? ,"),
    "dash": CLEAN.replace(",,", ",-,"),
    "letter case": CLEAN.replace("cat", "Cat", 1),
    "typographic minus and currency": CLEAN.replace("-2", "−2").replace(",30,", ",$30,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_gives_the_clean_result(form):
    assert read(FORMS[form]) == EXPECTED


def test_a_path_is_not_a_pattern_and_parquet_gives_the_same():
    Path("a1.csv").write_text("x,y\n1,2\n")
    assert read(CLEAN, "a[1].csv") == EXPECTED
    Path("t.csv").write_text(CLEAN)
    duckdb.sql("COPY (FROM 't.csv') TO 't.parquet'")
    assert read(None, "t.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "column names"),
        ("a,a\n1,2\n", "two columns are called 'a'"),
        ("just words\nand more\n", "no header"),
        (CLEAN.replace("c\n", "ç\n").encode("latin-1"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace('"a, b"', "a, b", 1), "row 1 below the header"),
        (CLEAN + "cat,0.5", "row 6 below the header"),
        (CLEAN.replace("4.0", "4.O"), "'size' is mostly numbers, but holds '4.O'"),
        (CLEAN.replace("4.0", '"4,0"'), "'size' is mostly numbers"),
        ('a,b\nx,"1,234"\ny,"2,500"\n', "data.decimal"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "data.date_format"),
        (",".join(f"c{at}" for at in range(20_000)) + "\n", "limit of 10,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_for_sure_names_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_setting_ends_the_doubt():
    assert read('a,b\nx,"1,234"\n', decimal=",")["b"] == [1.234]
    assert read('a,b\nx,"1,234"\n', decimal=".")["b"] == [1234]
    assert read("a,b\n01/02/1970,1\n", date_format="%d/%m/%Y")["a"] == [31 * 86400]


@pytest.mark.parametrize(
    "day", ["1970-01-14", "14.01.1970", "1/14/1970", "14 Jan 1970", '"Jan 14, 1970"', "1970-01-14T01:00:00+01:00"]
)
def test_dates(day):
    assert read(f"a,b\n{day},1\nNA,2\n")["a"] == [13 * 86400, None]


@pytest.mark.parametrize(("cell", "outcome"), [("-", None), ("1 000", 1000)])
def test_a_surprise_far_down_a_column_of_numbers(cell, outcome):
    rows = "a,b\n" + "1.5,2\n" * 40_000
    assert read(f"{rows}{cell},2\n")["a"][-2:] == [1.5, outcome]
    with pytest.raises(InputError, match="'oops'"):
        read(f"{rows}oops,2\n")


@settings(max_examples=30)
@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=6),
    st.sampled_from(["{!r}", "{:,.2f}", "{:.3e}"]),
    st.booleans(),
)
def test_numbers_come_back_as_they_were_written(values, form, european):
    cells = [form.format(value) for value in values]
    written = [cell.translate(str.maketrans(".,", ",.")) if european else cell for cell in cells]
    content = "a;b\n" + "".join(f"{cell};{'0,5' if european else '0.5'}\n" for cell in written)
    np.testing.assert_array_equal(read(content)["a"], [float(cell.replace(",", "")) for cell in cells])


def test_semicolons_when_every_cell_has_a_decimal_comma():
    assert read("a;b\n1,5;2,25\n3,5;4,75\n-0,5;6,5\n") == {"a": [1.5, 3.5, -0.5], "b": [2.25, 4.75, 6.5]}


def test_a_label_called_total_stays():
    assert read(CLEAN.replace("cat", "Total"))["kind"] == ["Total", "dog", "Total", "dog", "Total"]
