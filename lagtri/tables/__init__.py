"""Named columns of numbers and dates, to and from text, spreadsheet, Parquet and NumPy files."""

from .cells import Spelling
from .table import Table, read_columns
from .write import table_format, write_table

__all__ = ["Spelling", "Table", "read_columns", "table_format", "write_table"]
