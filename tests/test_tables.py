import csv
import gzip
import lzma
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagtri.tables import Spelling, Table, read_columns, write_table


def read(tmp_path, content, name="table.csv", every_row=False, **spelling):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_columns(path, ["x", "depth"], Spelling(**spelling), every_row)


@pytest.mark.parametrize(
    "text",
    [
        "x,depth\n1.5,-1200\n2,30.25\n",
        "\ufeffX , Depth\r\n1.5 , -1200\r\n2 , 30.25",
        "depth\tnote\tx\n-1200\ta, b\t1.5\n30.25\t\t2\n",
        "x;depth\n1,5;-1200\n2;30,25\n",
        "sep=;\nx;depth\n1,5;-1.200\n2;30,25\n",
        'x,depth\n1.5,"-1,200"\n"2","30.25"\n',
        "x|depth\n1.5|\u22121 200\n2|3.025E1\n",
        "x and depth\nSurvey, 2019\n\nx,depth\n\n1.5,-1200\n,\n  \n2,30.25\n\n",
        '"Two\nlines",\n"open quote\nx,depth\n1.5,-1200\n2,30.25\n',
        "# x  depth\n  1.5  -1200\n  2    30.25\n",
        ",x,depth,\n0,1.5,-1200,\n1,2,30.25,\n",
        "x,depth\n1.5,-1200,\n2,30.25,\n",
        'id,"site\nname",x,depth,note\n7,8,1.5,-1200,\n9,9,2,30.25,\n',
        'x,depth,"z\n(m)"\n1.5,-1200,3\n2,30.25,6\n',
        "x,depth,note\n1.5,-1200\n2,30.25,wet\n",
        "depth;x\n-1 200;1,5\n30,25;2\n",
        "x,depth\r1.5,-1200\r2,30.25\r",
        "site,x,depth\nLéon,1.5,-1200\nÅs,2,30.25\n".encode("cp1252"),
        pytest.param("title\n" * 200 + "x,depth\n1.5,-1200\n2,30.25\n", id="long title"),
        pytest.param(f"x,depth,wkt\n1.5,-1200,{'a' * 200_000}\n\n2,30.25,b\n", id="long cell"),
    ],
)
def test_every_spelling_gives_the_same_numbers(tmp_path, text):
    assert read(tmp_path, text).to_numpy().tolist() == [[1.5, -1200], [2, 30.25]]


def test_the_csv_modules_limit_is_left_alone(tmp_path):
    read(tmp_path, f"x,depth,wkt\n1,2,{'a' * 200_000}\n")
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize("units", ["m,m", ",[m]", "(km),°C\nmean,mean", "\nm,m s-1"])
@pytest.mark.parametrize("separator", ",\t")
def test_rows_of_units_are_named_and_left_out(tmp_path, units, separator):
    with pytest.warns(UserWarning, match="for units"):
        table = read(tmp_path, f"x,depth\n{units}\n1.5,2\n3,4\n".replace(",", separator))
    assert table.to_numpy().tolist() == [[1.5, 2], [3, 4]]


def test_units_between_spaces(tmp_path):
    with pytest.warns(UserWarning, match="took line 2 for units"):
        assert read(tmp_path, "x depth\nm m\n1 2\n").to_numpy().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\t5\t-1200\n0\t1\t2\n",
        "# x y z of a survey\n2\n  1.5 5 -1200\n  0 1 2\n",
        "1,5;5;-1200\n0;1;2\n",
        "1,5 5,0 -1200\n0 1 2\n",
        "1.5, a, -1200\n0, b, 2\n",
        "id,2,0\n7,-1200,1.5\n8,2,0\n",
        "1.5,5,-1200,a,b,c,d\n0,1,2,e,f,g,h\n",
        "1.5,<0.1,-1200\n0,1,2\n",
    ],
)
def test_columns_without_names_are_numbered(tmp_path, text):
    (path := tmp_path / "a.xyz").write_text(text)
    assert read_columns(path, ["0", "2"]).to_numpy().tolist() == [[1.5, -1200], [0, 2]]


@pytest.mark.parametrize("header", ["0,1,2", "0,2,4", ",2,4"])
def test_numbers_that_name_the_wanted_columns_are_said_to_be_the_header(tmp_path, header):
    (path := tmp_path / "a.csv").write_text(f"{header}\n7,8.5,9.5\n")
    with pytest.warns(UserWarning, match="took line 1 for the header"):
        assert read_columns(path, ["2"]).iat[0, 0] == (9.5 if header == "0,1,2" else 8.5)


@pytest.mark.parametrize("text", ["0,1\nNA,NA\n2,3\n4,5", "NA,NA\n0,1\n2,3\n4,5", "0,1\n3,4,\n5,6\n7,8"])
def test_a_table_without_names_keeps_its_first_rows(tmp_path, text):
    assert len(read(tmp_path, text, every_row=True)) == 4


def test_a_table_without_names_is_taken_in_order_only_for_predictions(tmp_path):
    assert read(tmp_path, "1 2\n3 4\n", every_row=True).to_dict("list") == {"x": [1, 3], "depth": [2, 4]}
    with pytest.raises(ValueError, match="It has no header, so it has '0', '1'"):
        read(tmp_path, "1 2\n3 4\n")
    (path := tmp_path / "named.csv").write_text("x,depth\n0,1\n2,3\n")
    with pytest.raises(ValueError, match="Line 1 has 'x', 'depth'"):
        read_columns(path, ["0", "1"])


@pytest.mark.parametrize("header", ['Depth,"Depth, m","East,km"', "Depth;Depth, m;East,km"])
def test_names_with_commas(tmp_path, header):
    (path := tmp_path / "a.csv").write_text(header + "\n1,2,3\n".replace(",", header[5]))
    table = Table(path, pieces := ["east", "km", "depth", "m", "depth"])
    assert table.read(table.find(pieces)).to_dict("list") == {"East,km": [3], "Depth, m": [2], "Depth": [1]}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("base", [2, 3])
def test_no_row_is_dropped_for_its_numbers(tmp_path, base):
    rows = [(base**k, 3 * base**k) for k in range(12)]
    rows.append(tuple(np.sum(rows, axis=0)))
    assert len(read(tmp_path, "x,depth\n" + "".join(f"{a},{b}\n" for a, b in rows))) == 13


def test_rows_that_are_labelled_as_totals_are_named_and_left_out(tmp_path):
    rows = "site,x,depth\n" + "".join(f"s{k},{k},1\n" for k in range(8))
    for end in (
        "TOTAL:,28,8",
        ",Sum,8",
        "Grand Total,28,8\nMean,3.5,1",
        "East Total,1,1\nTotal,,\n\n",
        "Total 2024,28,8",
        "Subtotal,1,1",
    ):
        with pytest.warns(UserWarning, match="left out as a total: line 10"):
            assert read(tmp_path, rows + end)["x"].tolist() == [*range(8)]
    assert_array_equal(read(tmp_path, rows + ",Sum,8", every_row=True).iloc[-2:], [[7, 1], [np.nan, 8]])
    assert len(read(tmp_path, rows + "average,9,1")) == 9  # a rating
    assert len(read(tmp_path, rows.replace("s2", "Total") + "Total,9,1")) == 9  # a brand of fuel


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["2024-03-01", "2024-03-13 06:30"], {}),
        (["2024/3/1 00:00", "2024/3/13 06:30"], {}),
        (["2024-03-01T01:00+01:00", "2024-03-13T06:30Z"], {}),
        (["01/03/2024 00:00", "13/03/2024 06:30"], {}),
        (["3/1/24 12:00 AM", "3/13/24 6:30 AM"], {}),
        (["1.3.2024 0:00", "13.3.2024 6:30"], {}),
        (["1-Mar-24 00:00", "13-Mar-24 06:30"], {}),
        (["Mar 1 2024 00:00", "Mar 13 2024 06:30"], {}),
        (["3/1/2024", "3/13/2024 6:30"], {}),
        (["March 2024", "Mar 13, 2024 6:30 am"], {}),
        (["2024-03-01 00:00:00 UTC", "2024-03-13 06:30:00 UTC"], {}),
        (["01/03/2024"], {"day_first": True}),
        (["03/01/2024"], {"day_first": False}),
    ],
)
def test_dates(tmp_path, cells, options):
    dates = read(tmp_path, "x;depth\nNA;0\n" + "".join(f"{cell};1,5\n" for cell in cells), **options)["x"]
    expected = [pd.NaT, pd.Timestamp(2024, 3, 1), pd.Timestamp(2024, 3, 13, 6, 30)]
    assert dates.dt.tz_localize(None).tolist() == expected[: len(dates)]


def test_three_decimals_are_no_thousands_beside_dates_or_in_a_workbook(tmp_path):
    assert read(tmp_path, "x,depth\n2024-01-01,1.125\n").iat[0, 1] == 1.125
    pd.DataFrame({"x": [1.125], "depth": ["2,5"]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match="is not a number"):
        read_columns(tmp_path / "a.xlsx", ["x", "depth"])


def test_a_workbook(tmp_path):
    days = pd.date_range("2024-03-01", periods=3)
    with pd.ExcelWriter(path := tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"notes": ["by x and depth"]}).to_excel(book, sheet_name="About")
        rows = [
            ["Survey", None, None],
            [None] * 3,
            ["id", "X", "Depth"],
            ["", "UTC", "m"],
            *zip(["007", "8", "9"], days, [0.1, 1 / 3, None], strict=True),
        ]
        pd.DataFrame([*rows, ["Total", None, 9]]).to_excel(
            book, sheet_name="Data", header=False, index=False, startcol=1
        )
    with pytest.warns(UserWarning, match="line 4 for units"), pytest.warns(match=r"line 8 \('Total'\)"):
        table = read_columns(path, ["x", "depth"])
    assert table["X"].tolist() == days.tolist()
    assert_allclose(table["Depth"], [0.1, 1 / 3, np.nan], rtol=1e-15)
    with pytest.raises(ValueError, match="In the sheet 'Data', line 3 has"):
        read_columns(path, ["x", "height"])
    with pytest.raises(ValueError, match=r"a\.xlsx: it is damaged"):
        read(tmp_path, path.read_bytes()[:-50], "a.xlsx")


def test_compressed(tmp_path):
    for name, module in (("a.csv.gz", gzip), ("A.CSV.XZ", lzma)):
        content = module.compress(b"x,depth\n1,2\n")
        assert read(tmp_path, content, name).to_numpy().tolist() == [[1, 2]]
        with pytest.raises(ValueError, match="cut short"):
            read(tmp_path, content[:-12], name)


def test_missing_cells_are_nan_and_rows_keep_their_line(tmp_path):
    table = read(tmp_path, "title\nx,depth\n1,\n\nN/A,2\n3,-NaN\n4\n")
    assert table.index.tolist() == [3, 5, 6, 7]
    assert_array_equal(table, [[1, np.nan], [np.nan, 2], [3, np.nan], [4, np.nan]])


def test_the_decimal_option_settles_doubt(tmp_path):
    text = "x;depth\n1;1,234\n"
    assert [read(tmp_path, text, decimal=mark).iat[0, 1] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,height\n1,2\n", "no column is named 'depth'. Line 1 has 'x', 'height'"),
        ("", "no header"),
        ("x,depth\n\n", "no rows below the header"),
        ("x,depth,depth\n1,2,3\n", "2 columns are named 'depth'"),
        ("x,depth\n1,2\n\n3,deep\n", "'deep' in line 4, column 'depth' is not a number"),
        ("x,depth\n1,inf\n", "line 2, column 'depth' is not a finite number"),
        ("x,depth\n1,5,2,5\n", "line 2 has more cells"),
        ("title\nx,depth\n1,2\n1,5,2,5\n", "line 4"),
        ("x,depth\n1,5,,5\n", "line 2 has more cells"),
        ("x;depth\n1;1,234\n", "decimal point or a decimal comma"),
        ("x;depth;c\n1.234;2;0,5\n", "decimal point or a decimal comma"),
        ("id x depth q\n1 1 2 3\n2   4 5\n", "line 3 has 3 of 4 cells"),
        ('x,depth,n\n1,2,"a\nb"\n3,oops,k\n', "'oops' in line 4"),
        ("x;depth\n1.200;3\n12.500;4\n950;5\n", "decimal point or a decimal comma"),
        ("x\tdepth\tz\n1.200\t3\t1.234,5\n", "decimal point or a decimal comma"),
        ("x,depth,z\n1,250.5,3\n4,2", "line 3 has 2 of 3 cells"),
        ('"x"\t"depth"\t"z"\n"1"\t10\t20\tNA\n', "line 2 has more cells"),
        ("x,depth\n1,m\n1,2\n", "'m' in line 2"),
        ("x,depth\n24-01-15,1\n", "more than one order"),
        ("x,depth\n01/02/2024,1\n", "pass --day-first or --month-first"),
        ("x,depth\n2024-02-01,1\n2024-02-30,1\n", "'2024-02-30' in line 3, column 'x' is no date"),
        ("x,dépth\n1,2\n".encode("cp1252"), "not UTF-8"),
        ("x;depth\n1.5;2,5\n", "is not a number"),
        ("x,depth\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)


def test_rows_without_any_value_keep_their_place_if_asked(tmp_path):
    text = "x,depth\n1,2\nNA,NA\n\n,\n3,4\n\n"
    assert [read(tmp_path, text, every_row=every).index.tolist() for every in (False, True)] == [
        [2, 3, 6],
        [2, 3, 5, 6],
    ]
    (tmp_path / "one.csv").write_text('x\n1\n\n2\n""\n\n')
    assert_array_equal(read_columns(tmp_path / "one.csv", ["x"], every_row=True).T, [[1, np.nan, 2, np.nan]])


FRAME = pd.DataFrame({"DEPTH": [-1200, np.nan], "note": ["a", "b"], "X": np.array([1, 2], np.float32)})
BINARY = {
    "plain.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("X").to_parquet,
    "text.parquet": FRAME.astype("string").to_parquet,
    "decimal.parquet": FRAME.assign(X=[Decimal("1.000"), Decimal("2.000")]).to_parquet,
    "fields.npy": lambda path: np.save(
        path, np.array([(-1200, 1), (np.nan, 2)], [("depth", ">f4"), ("x", "i2")])
    ),
    "bare.npy": lambda path: np.save(path, FRAME[["X", "DEPTH"]]),
    "arrays.npz": lambda path: np.savez(path, x=FRAME["X"], Depth=FRAME["DEPTH"], other=np.eye(5)),
}


@pytest.mark.parametrize("name", BINARY)
def test_binary_files_give_the_same_numbers_and_name_damage(name, tmp_path):
    BINARY[name](tmp_path / name)
    content = (tmp_path / name).read_bytes()
    assert_array_equal(read(tmp_path, content, name, every_row=True), [[1, -1200], [2, np.nan]])
    for damaged in (content[:-9], b""):
        with pytest.raises(ValueError, match=name):
            read(tmp_path, damaged, name)


def test_faults_in_binary_files_are_named(tmp_path):
    FRAME.assign(DEPTH=["1", "deep"]).to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", np.array([print]))
    np.savez(tmp_path / "a.npz", x=[1, 2], depth=[1])
    causes = {
        "parquet": "'deep' in row 2, column 'DEPTH'",
        "npy": "Python objects",
        "npz": "different lengths",
    }
    for ending, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            read_columns(tmp_path / f"a.{ending}", ["x", "depth"])


@pytest.mark.parametrize("ending", ["csv", "TSV", "parquet", "npy", "npz"])
def test_written_tables_read_back(ending, tmp_path):
    table = pd.DataFrame({"x": [0.1, 1 / 3], "depth": [np.nan, 1e-30]})
    write_table(table, tmp_path / f"a.{ending}")
    assert_allclose(read_columns(tmp_path / f"a.{ending}", ["x", "depth"], every_row=True), table, rtol=1e-15)


def test_text_is_not_written_as_a_formula(tmp_path):
    write_table(pd.DataFrame({"=1+1": [-2.0, 3], "note": ["@SUM(A1)", "-1.5"]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "'=1+1,note\n-2,'@SUM(A1)\n3,-1.5\n"


def test_quotes_that_swallow_rows_are_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="starts in line 2 may have swallowed"):
        read(tmp_path, 'note\tx\tdepth\n"\t1\t2\n"\t3\t4\n')


def test_one_column_with_decimal_commas_and_truth_values(tmp_path):
    (tmp_path / "one.csv").write_text("x\n0,1\nTRUE\nfalse\n")
    assert read_columns(tmp_path / "one.csv", ["x"])["x"].tolist() == [0.1, 1, 0]


def test_a_fit_does_not_guess_at_binary_columns(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2))
    pd.DataFrame({"x": ["1,234"], "depth": [1]}).to_parquet(tmp_path / "a.parquet")
    for name, cause in {"a.npy": "The file has '0', '1'", "a.parquet": "--decimal"}.items():
        with pytest.raises(ValueError, match=cause):
            read_columns(tmp_path / name, ["x", "depth"])
    assert read_columns(tmp_path / "a.parquet", ["x"], Spelling(",")).iat[0, 0] == 1.234


def test_a_matrix_on_its_side_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 200_000)))
    with pytest.raises(ValueError, match="transpose"):
        read_columns(tmp_path / "a.npy", ["0", "1"])
