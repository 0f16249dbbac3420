import bz2
import csv
import datetime
import gzip
import io
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from graphknn.files import read_table
from graphknn.files.tabular import cells

CLEAN = (
    "name,rent,rooms,since,lift\nZoë Li,1234.5,3,2020-01-31,true\nAnn,-2.25,,2021-03-02,false\nBo,,1,2019-12-01,true\n"
)
EXPECTED = pd.DataFrame(
    {
        "name": ["Zoë Li", "Ann", "Bo"],
        "rent": [1234.5, -2.25, np.nan],
        "rooms": pd.array([3, None, 1], "Int64"),
        "since": pd.to_datetime(["2020-01-31", "2021-03-02", "2019-12-01"]).as_unit("us"),
        "lift": [True, False, True],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines(keepends=True)


def dated(*spellings):
    text = CLEAN
    for iso, spelling in zip(["2020-01-31", "2021-03-02", "2019-12-01"], spellings, strict=True):
        text = text.replace(iso, spelling)
    return text


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-2.25", "-$2.25"),
    "units": CLEAN.replace("1234.5", "1234.5 kg").replace("-2.25", "-2.25 kg"),
    "percent": CLEAN.replace("1234.5", "123450%").replace("-2.25", "-225%"),
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "typographic minus": CLEAN.replace("-2.25", "−2.25"),
    "markers": CLEAN.replace(",,", ",NA,", 1).replace(",,", ",#DIV/0!,"),
    "whole with point": CLEAN.replace(",3,", ",3.0,"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed": CLEAN.replace("ë", "e\u0308"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Rents of 2024, by flat\n\n" + CLEAN,
    "padded title": "Rents,,,,\n,,,,\n" + CLEAN,
    "details": "Exported,2024-01-01\nBy,Ann\n" + CLEAN,
    "group names": "Who,Flat,,,\n" + CLEAN,
    "comments": "# made by hand\n" + LINES[0] + "# the flats\n" + "".join(LINES[1:]),
    "declared separator": "sep=;\n" + GERMAN,
    "fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": "\n" + "".join(line + "\n,,,,\n  \n" for line in LINES),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header again": "".join([*LINES[:2], LINES[0], *LINES[2:]]),
    "upper-case truth": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "day first": dated("31/01/2020", "02/03/2021", "01/12/2019"),
    "month first": dated("1/31/20", "3/2/21", "12/1/19"),
    "dots": dated("31.01.2020", "2.3.2021", "01.12.2019"),
    "month names": dated("31 Jan 2020", '"March 2, 2021"', "1-Dec-19"),
    "midnights": dated("2020/01/31 00:00", "2021-03-02T00:00:00", "1.12.2019 12:00 AM"),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_give_the_clean_table(saved, name):
    pd.testing.assert_frame_equal(read_table(saved(SAME[name])), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        (
            "a,x\nu,01/02/2024\nv,03/04/2024",
            "'01/02/2024'.*day_first",
            {"day_first": True},
            ["2024-02-01", "2024-04-03"],
        ),
        ("a;x\nu;1.234\nv;12.500", "'1.234'.*decimal=", {"decimal": ","}, ["1234", "12500"]),
        ("a;x\nu;1,234\nv;12,500", "'1,234'.*decimal=", {"decimal": ","}, ["1.234", "12.5"]),
        ('a,x\nu,"1,234"\nv,7', "'1,234'.*decimal=", {"decimal": "."}, ["1234", "7"]),
        ("a,x\nu,1\nv,2\nw,3+", "'3\\+' in row 4.*text='x'", {"text": "x"}, ["1", "2", "3+"]),
        ("a,x\nu,1.5\nv,2.5\nw,lost", "'lost' in row 4.*na_values", {"na_values": "lost"}, ["1.5", "2.5", None]),
        ("a,x\nu,Asia\nv,NA", "'NA' in row 3.*na_values", {"na_values": "NA"}, ["Asia", None]),
        ("a,x\nu,Asia\nv,NA", "'NA' in row 3.*na_values", {"na_values": ""}, ["Asia", "NA"]),
        ("a,x\nu,red\nv,RED", "'red' in row 2 and 'RED' in row 3", {"text": "x"}, ["red", "RED"]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(saved, text, message, options, values):
    with pytest.raises(ValueError, match=f"file.csv: column 'x' .*{message}"):
        read_table(saved(text))
    column = read_table(saved(text), **options)["x"]
    assert [None if pd.isna(value) else str(value).removesuffix(" 00:00:00") for value in column] == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no row of data"),
        ("a,b\na,b\n", "no row of data"),
        ("a,b\nu,1\nv,2,5\nw,3\nx,4", "row 3 has more than the table's 2 cells"),
        ("a,b\n" + "u,1\n" * 200 + "v,2,5\n", "row 202 has more than the table's 2 cells"),
        ("a,b\n" + "u,1\n" * 200 + '"v,2\nw,3\n', "near row 202 is never closed"),
        ("a,b\n" + "u,1\n" * 200 + "v,two\n", "'two' in row 202"),
        ("a,mass\n,kg\nu,1.5\nv,2.5", "'kg' in row 2"),
        ("a,b\nu,1\nv,2\nTotal,3", "row 4 holds totals"),
        ("a;b\nu;1.5\nv;2,5", "both '1.5' and '2,5'"),
        ("a,b\nu,1 kg\nv,2 lb", "mixes kg and lb"),
        ("a,b\nu,13/01/2024\nv,01/13/2024", "day first in '13/01/2024' and the month first in '01/13/2024'"),
        ("a,b\nu,2024-01-01\nv,2024-01-02\nw,2024-02-30", "'2024-02-30' in row 4 is not a date"),
        ("a,b,a\n1,2,3", "columns 1 and 3 are both called 'a'"),
        ("a b c\n1 2 3\n4 6\n7 8 9", "row 3 has fewer than 3 cells"),
        ('[{"a": 1}]', "JSON"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_asked_for_and_never_guessed(saved, encoding):
    path = saved(CLEAN, encoding=encoding)
    with pytest.raises(ValueError, match="encoding='cp1252'"):
        read_table(path)
    pd.testing.assert_frame_equal(read_table(path, encoding=encoding), EXPECTED)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compression(saved, suffix, module):
    packed = module.compress(CLEAN.encode())
    pd.testing.assert_frame_equal(read_table(saved(packed, f"FILE.CSV.{suffix.upper()}")), EXPECTED)
    with pytest.raises(ValueError, match=f"not a whole .{suffix} file"):
        read_table(saved(packed[:-9], f"file.csv.{suffix}"))


def test_codes_stay_text_wherever_the_sign_of_it_comes(saved):
    table = read_table(saved("zip,country,n,long\n" + "10115,DE,1,1\n" * 300 + f"01067,NA,2,{10**30}\n"))
    assert table.iloc[-1].tolist() == ["01067", "NA", 2, str(10**30)]


def test_na_is_a_gap_in_a_file_that_writes_it_among_numbers(saved):
    table = read_table(saved("sex,mass,country\nmale,NA,NA\nNA,3.5,US\n"))
    assert table.isna().to_numpy().tolist() == [[False, True, False], [True, False, False]]


def test_numbers_keep_every_digit(saved):
    numbers = np.random.default_rng(0).normal(size=300) * 10.0 ** np.arange(-150, 150)
    assert read_table(saved("x\n" + "\n".join(map(repr, numbers.tolist()))))["x"].tolist() == numbers.tolist()
    assert read_table(saved(f"a,x\nu,{2**62 + 1}\nv,\n"))["x"][0] == 2**62 + 1


def test_other_columns_settle_the_decimal_mark(saved):
    assert read_table(saved("a;b\n1.234;0,5\n2.000;1,5"))["a"].tolist() == [1234, 2000]
    assert read_table(saved("a;b\n1.234;0.5\n2.001;1.5"))["a"].tolist() == [1.234, 2.001]


def test_numeric_markers_and_time_zones(saved):
    table = read_table(saved("n,t\n-999,2024-06-01T12:00+02:00\n4,2024-01-01T12:00Z"), na_values=-999)
    assert table["n"].tolist() == [pd.NA, 4]
    assert table["t"].tolist() == [pd.Timestamp("2024-06-01 10:00Z"), pd.Timestamp("2024-01-01 12:00Z")]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa", ["column_1", "column_2", "column_3"], 2),
        ("0,1,2\n5,7,9\n4,4,1", ["0", "1", "2"], 2),
        ("country,2019,2020\nChad,3,4\nPeru,5,6", ["country", "2019", "2020"], 2),
        ("name\nAnn Lee\nBo Li\nCy Young", ["name"], 3),
        ("# x y\n1 2\n3 4", ["column_1", "column_2"], 2),
        ("#,x\n1,2\n3,4", ["#", "x"], 2),
    ],
)
def test_header_or_none(saved, text, names, rows):
    table = read_table(saved(text))
    assert (list(table), len(table)) == (names, rows)


def test_columns_are_found_in_any_case_and_others_are_not_judged(saved):
    path = saved("ID,Monthly Rent,notes\n007,1.5,1\n7,2.5,2\n8,3.5,see above")
    table = read_table(path, columns=["monthly_rent"], id_column="id")
    assert table.to_dict() == {"monthly_rent": {"007": 1.5, "7": 2.5, "8": 3.5}}
    with pytest.raises(ValueError, match="no column 'price'; the columns are 'ID', 'Monthly Rent', 'notes'"):
        read_table(path, columns=["price"])


def test_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Exported today"])
    sheet = book.create_sheet("Flats")
    for row in [["Rents"], [], ["zip", "rent", "since", "city"], ["01067", 1.234, datetime.date(2020, 1, 2), "Ulm"]]:
        sheet.append(row)
    sheet.append([80331, 2.5, datetime.datetime(2020, 1, 3, 4, 5)])
    sheet.merge_cells("D4:D5")
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").to_numpy().tolist() == [
        ["01067", 1.234, pd.Timestamp("2020-01-02"), "Ulm"],
        ["80331", 2.5, pd.Timestamp("2020-01-03 04:05"), "Ulm"],
    ]
    with pytest.raises(ValueError, match="no sheet 'Houses'; the sheets are 'Sheet', 'Flats'"):
        read_table(tmp_path / "book.xlsx", sheet="Houses")


def test_parquet_keeps_its_types(tmp_path):
    EXPECTED.set_index("name").to_parquet(tmp_path / "file.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "file.parquet"), EXPECTED)


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "not a workbook"), ("a.parquet", "not a whole Parquet")])
def test_a_wrong_suffix(saved, name, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(CLEAN, name))


WORDS = st.text('ab ,;"\n\t#é', max_size=6).map(lambda text: f"w{text}w")
ROWS = st.lists(st.tuples(WORDS, st.integers(-(2**62), 2**62), st.floats(0.01, 0.99)), min_size=1, max_size=30)


@given(rows=ROWS, separator=st.sampled_from(",;\t|"), piece=st.sampled_from([1, 50, 10**6]))
def test_what_the_csv_module_writes_reads_back_in_pieces_of_any_size(tmp_path_factory, rows, separator, piece):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("word", "count", "share"), *rows])
    path = tmp_path_factory.getbasetemp() / "drawn.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "PIECE", piece)
        assert list(read_table(path).itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("name", ["adult", "california_housing", "penguins", "world_cities"])
def test_real_tables_agree_with_pandas(data, name):
    path = data / "tables" / f"{name}.csv.gz"
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(read_table(path).astype(expected.dtypes), expected)
