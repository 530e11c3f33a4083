import gzip
import lzma
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lagtri.tables import read_columns, write_table


def read(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_columns(path, ["x", "depth"], **options)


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
        pytest.param("title\n" * 200 + "x,depth\n1.5,-1200\n2,30.25\n", id="long title"),
        pytest.param(f"x,depth,wkt\n1.5,-1200,{'a' * 200_000}\n\n2,30.25,b\n", id="long cell"),
    ],
)
def test_every_spelling_gives_the_same_numbers(tmp_path, text):
    assert read(tmp_path, text).to_numpy().tolist() == [[1.5, -1200], [2, 30.25]]


def test_a_row_of_totals_is_not_data(tmp_path):
    rows = "x,depth\n" + "".join(f"{k},-{k}.5\n" for k in range(6))
    with pytest.warns(UserWarning, match="left out line 8, which is the sum"):
        assert [len(read(tmp_path, rows + last)) for last in ("15,-18", ",-18", "15,-17")] == [6, 6, 7]
    assert len(read(tmp_path, rows + "15,\n2.5,-3")) == 8
    with pytest.warns(UserWarning, match="and what follows"):
        assert len(read(tmp_path, rows + "15,-18\n2.5,-3")) == 6
    assert len(read(tmp_path, rows + "15,-18", every_row=True)) == 7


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
        ("x depth\nm m\n1 2\n", "'m' in line 2"),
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


def test_a_name_is_not_written_as_a_formula(tmp_path):
    write_table(pd.DataFrame({"=1+1": [-2.0]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "'=1+1\n-2\n"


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
    assert read_columns(tmp_path / "a.parquet", ["x"], ",").iat[0, 0] == 1.234


def test_a_matrix_on_its_side_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 200_000)))
    with pytest.raises(ValueError, match="transpose"):
        read_columns(tmp_path / "a.npy", ["0", "1"])
