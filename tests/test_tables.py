import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lagtri.tables import read_columns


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
    ],
)
def test_every_spelling_gives_the_same_numbers(tmp_path, text):
    assert read(tmp_path, text).to_numpy().tolist() == [[1.5, -1200], [2, 30.25]]


def test_a_row_of_totals_is_not_data(tmp_path):
    rows = "x,depth\n" + "".join(f"{k},-{k}.5\n" for k in range(6))
    assert [len(read(tmp_path, rows + last)) for last in ("15,-18", ",-18", "15,-17")] == [6, 6, 7]


def test_compressed(tmp_path):
    for name, module in (("a.csv.gz", gzip), ("A.CSV.XZ", lzma)):
        content = module.compress(b"x,depth\n1,2\n")
        assert read(tmp_path, content, name).to_numpy().tolist() == [[1, 2]]
        with pytest.raises(ValueError, match="cut short"):
            read(tmp_path, content[:-12], name)


def test_missing_cells_are_nan_and_rows_keep_their_line(tmp_path):
    table = read(tmp_path, "title\nx,depth\n1,\n\nN/A,2\n3,-\n4\n")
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
        ("x;depth\n1.5;2,5\n", "is not a number"),
        ("x,depth\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)
