import math
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas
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
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with tabs, as Excel's Unicode text": CLEAN.replace(",", "\t").replace("a\t b", "a, b").encode("utf-16"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(", b", "!").replace(",", "   ").replace("!", ", b"),
    "a row of sums with no label": CLEAN.replace(",,", ",NA,") + ",3.75,5749,\n",
    "a row of means": CLEAN + "Average,0.94,1149.8,\n",
    "thousands as k": CLEAN.replace("1200", "1.2k"),
    "an accountant's minus": CLEAN.replace("-2.25", "(2.25)"),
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
        (" \n,,\n", "is empty"),
        ("1,2\n" + "3,4\n1,2\n" * 5, "may be column names or data. Set data.header"),
        (CLEAN.replace("c\n", "\x81\x8d\n").encode("latin-1"), "data.encoding"),
        (CLEAN + "Total,1000,2000,\n", "does not add up. Set data.totals"),
        ("a;b\nx;1.200\ny;4.500\n", "the point may mark decimals or thousands"),
        ("a,b\nx,1.2M\ny,900\n", "mixes units, as in '900' and '1.2M'"),
        ("a,b\nx,5%\ny,7\n", "mixes units"),
        ("a,b\nx,$5\ny,€7\n", "mixes units"),
        ("a,b\nx,2 kg\ny,300 g\nz,1 kg\n", "mixes units"),
        ("a,b\nx,007\ny,7\nz,12\n", "'007', which may be a code or a number"),
        (CLEAN.replace('"a, b"', "a, b", 1), "row 1 below the header"),
        (CLEAN + "cat,0.5", "row 6 below the header"),
        (CLEAN.replace("4.0", "4.O"), "'size' .*'4.O'"),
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
    "day",
    [
        "1970-01-14",
        "19700114T000000",
        "14JAN1970",
        '"Wed, 14 Jan 1970 00:00:00 GMT"',
        "1/14/1970 00:00:00.000",
        "14.01.1970",
        "1/14/1970",
        "14 Jan 1970",
        '"Jan 14, 1970"',
        "1970-01-14T01:00:00+01:00",
    ],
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


def test_what_is_left_out_is_counted():
    Path("t.csv").write_text("Animals\nof 2024\n\n" + CLEAN + "Total,3.75,5749,\n")
    with open_table(Path("t.csv")) as table:
        assert [note.partition(";")[0] for note in table.notes] == [
            "Left out: 2 rows above the table",
            "Left out: 1 row of totals at the end",
        ]
    assert read(None, totals=False)["kind"][-1] == "Total"


@pytest.mark.parametrize(("encoding", "named"), [("cp1252", None), ("utf-16", None), ("mac_roman", "mac_roman")])
@pytest.mark.parametrize("rows_before", [0, 40_000], ids=["at the top", "far down"])
def test_text_in_other_encodings(encoding, named, rows_before):
    content = "town,size\n" + "Paris,1\n" * rows_before + "Köln,2\nOrléans €,3\n"
    assert read(content.encode(encoding), encoding=named)["town"][-2:] == ["Köln", "Orléans €"]


def test_a_workbook_gives_what_its_sheet_shows():
    frame = pandas.DataFrame(EXPECTED).assign(code=["007", "012", "007", "100", "012"])
    with pandas.ExcelWriter("t.xlsx") as workbook:
        frame.to_excel(workbook, sheet_name="Animals", index=False, startrow=2, startcol=1)
        pandas.DataFrame({"day": pandas.to_datetime(["1970-01-02"]), "x": [1]}).to_excel(
            workbook, sheet_name="B", index=False
        )
    assert read(None, "t.xlsx") == EXPECTED | {"code": frame["code"].tolist()}
    assert read(None, "t.xlsx", sheet="B") == {"day": [86400], "x": [1]}
    with pytest.raises(InputError, match=r"no sheet 'animal'. Did you mean 'Animals'"):
        read(None, "t.xlsx", sheet="animal")
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(CLEAN, "t.xlsx")


def test_columns_aligned_with_spaces_and_a_tab_before_the_last():
    found = read(
        '18.0   8   307.0\t"ford torino"\n' + '15.5   6   350.0\t"buick"\n  9.0   4   97.00\t"ford torino"\n' * 3
    )
    assert [values[0] for values in found.values()] == [18, 8, 307, "ford torino"]


MEASURES = np.random.default_rng(0).random((12, 3)).round(3)
KINDS = ["red", "blue"] * 6
HEADERS = {
    "numbered columns": (pandas.DataFrame(MEASURES), {"index": False}, ["0", "1", "2"]),
    "numbered columns and the index": (pandas.DataFrame(MEASURES), {}, ["column 1", "0", "1", "2"]),
    "numbered columns and a target": (pandas.DataFrame(MEASURES).assign(y=KINDS), {"index": False}, [*"012y"]),
    "years": (pandas.DataFrame(MEASURES, columns=[2019, 2020, 2021]), {"index": False}, ["2019", "2020", "2021"]),
    "two unnamed levels of index": (
        pandas.DataFrame(MEASURES[:, :2], pandas.MultiIndex.from_arrays([KINDS, range(12)]), ["x", "y"]),
        {},
        ["column 1", "column 2", "x", "y"],
    ),
    "no cell above the index": (
        pandas.DataFrame(MEASURES, columns=[*"abc"]),
        {"index_label": False},
        ["column 1", *"abc"],
    ),
    "none": (pandas.DataFrame(MEASURES), {"index": False, "header": False}, ["column 1", "column 2", "column 3"]),
    "none, with labels": (
        pandas.DataFrame({0: KINDS, 1: MEASURES[:, 0]}),
        {"index": False, "header": False},
        ["column 1", "column 2"],
    ),
    "none, and only labels": (
        pandas.DataFrame({0: KINDS, 1: [*"xyz"] * 4}),
        {"index": False, "header": False},
        ["column 1", "column 2"],
    ),
    "only labels": (pandas.DataFrame({"a": KINDS, "b": [*"xyz"] * 4}), {"index": False}, ["a", "b"]),
    "one column": (pandas.DataFrame({"x": MEASURES[:, 0]}), {"index": False}, ["x"]),
    "a name twice": (pandas.DataFrame(MEASURES, columns=[*"aba"]), {"index": False}, ["a", "b", "a (2)"]),
}


@pytest.mark.parametrize("form", HEADERS)
def test_a_header_as_pandas_writes_it_or_none(form):
    frame, how, names = HEADERS[form]
    found = read(frame.to_csv(**how))
    assert list(found) == names
    assert found[names[-1]] == frame.iloc[:, -1].tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "10001", "02134"],
        ["9007199254740993", "9007199254740992", "12"],
        ["(200,)", "(50,)", "(200,)"],
        ["(64,128)", "(32,256)", "(1,2)"],
        ["AA", "Aa", "aa"],
        ["Co", "CO", "Co", "Co", "Co", "Co"],
        ["AaBb", "AABb", "AaBb", "AaBb", "AaBb", "AaBb"],
        ["Na", "K", "Null"],
        ["12A", "12C", "14A", "3A"],
        ["A/5 21171", "PC 17599", "SC 2133", "113803", "373450", "330877", "17463"],
    ],
    ids=str,
)
def test_text_keeps_its_identity(cells):
    assert read("x,code\n" + "".join(f'{at}.5,"{cell}"\n' for at, cell in enumerate(cells)))["code"] == cells


@pytest.mark.parametrize("code", ["00042", "9007199254740993"])
def test_a_code_far_down_a_column_of_numbers(code):
    assert read("x,code\n" + "1.5,10001\n" * 40_000 + f"1.5,{code}\n")["code"][-2:] == ["10001", code]


def test_the_user_can_say_what_marks_a_gap_and_whether_case_matters():
    content = "a,b\n1.5,Aa\n-999,aa\n-999.0,unknown\n2,NA\n3,aa\n"
    assert read(content, missing=["-999", "unknown"], ignore_case=True) == {
        "a": [1.5, None, None, 2, 3],
        "b": ["aa", "aa", None, "NA", "aa"],
    }
    assert read(FORMS["letter case"], ignore_case=False)["kind"][0] == "Cat"


def test_na_is_a_label_where_blanks_mark_the_gaps():
    assert read("x,region\n1,EU\n2,NA\n3,\n")["region"] == ["EU", "NA", None]


@settings(max_examples=25)
@given(st.lists(st.text("ab01 .,;\"'é-(", min_size=1, max_size=6), min_size=2, max_size=8), st.sampled_from(",;\t"))
def test_declared_labels_come_back_as_they_were_written(cells, separator):
    frame = pandas.DataFrame({"x": np.arange(len(cells)) * 3 + 0.5, "code": cells, "y": 0.25})
    frame.to_csv("t.csv", sep=separator, index=False)
    with open_table(Path("t.csv"), Options(ignore_case=False, totals=False)) as table:
        column = table.column("code", "label")
    found = ["" if math.isnan(at) else column.labels[int(at)] for at in column.values]
    assert found == [" ".join(cell.split()) for cell in cells]


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd", "Crew"],
        ["2", "4", "5more"],
        ["0", "1", "3+"],
        ["2.1", "2.10", "2.2"],
        ["1", "2", "1,2", "2,3"],
    ],
    ids=str,
)
def test_a_few_values_that_repeat_and_are_not_all_plain_numbers_are_labels(cells):
    assert read("x,code\n" + "".join(f'0.5,"{cell}"\n' for cell in cells * 4))["code"] == cells * 4


def test_long_ids_in_parquet_and_times_of_day():
    duckdb.sql("COPY (SELECT 1000000000000000000 + range AS id FROM range(2)) TO 't.parquet'")
    assert read(None, "t.parquet")["id"] == [str(10**18), str(10**18 + 1)]
    assert read("x,time\n" + "".join(f"0.5,{hour:02}30\n" for hour in range(24)))["time"] == list(range(30, 2400, 100))


def test_a_year_of_two_digits_is_never_the_year_25():
    assert read("a,b\n01-Jan-90,1\n01-Feb-14,2\n")["a"] == [631152000, 1391212800]
    with pytest.raises(InputError, match=r"'%d/%m/%y' or '%y/%m/%d'"):
        read("a,b\n25/01/20,1\n26/01/20,2\n")


def test_a_stray_quote_swallows_no_rows_in_silence():
    rows = ["ham\tfine", 'spam\t"Hi there', *["ham\tfine"] * 5, 'spam\t"Hi again', "ham\tfine"]
    with pytest.raises(InputError, match="in row 2, a quote before"):
        read("kind\ttext\n" + "\n".join(rows) + "\n", "t.tsv")


def test_rows_with_gaps_at_the_top_are_data_and_empty_ones_are_counted():
    Path("t.csv").write_text("0.5,,,,x\n,,,,\n" + "0.25,1.5,2.5,3.5,x\n0.75,1.25,2.25,3.25,y\n" * 4)
    with open_table(Path("t.csv")) as table:
        assert (table.rows, table.notes[0]) == (9, "Left out: 1 row of empty cells")


@pytest.mark.parametrize("delimiter", " ,")
def test_a_header_as_numpy_writes_it(delimiter):
    np.savetxt("t.txt", MEASURES, delimiter=delimiter, header=delimiter.join("aby"))
    assert read(None, "t.txt") == dict(zip("aby", MEASURES.T.tolist(), strict=True))
