"""A file to a DataFrame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphknn.files.names import find, find_all, plain_integers
from graphknn.files.storage import FilePath, naming
from graphknn.files.tabular.layout import Role
from graphknn.files.tabular.options import Options, as_list
from graphknn.files.tabular.sheets import Sheet, open_sheet


def read_table(
    path: FilePath,
    *,
    columns: Iterable[str] | None = None,
    id_column: str | None = None,
    na_values: Any = None,
    text: str | Iterable[str] = (),
    encoding: str = "utf-8",
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    r"""Read a table from delimited text, a workbook or Parquet.

    The separator, the header, titles above it, the decimal mark and the spelling of dates are found from the file.
    Where it can be read in two ways, a ValueError names the cell and the option that settles it.

    Parameters
    ----------
    path : str or path
        The suffix names the format: .xlsx, .xls, .ods, .parquet, or anything else for text. Then .gz, .bz2 or .xz.
    columns : list of str, optional
        The columns to read, whatever their letter case in the file. By default, all.
    id_column : str, optional
        The column that names the rows. It stays as typed, and becomes the index.
    na_values : str, number or list, optional
        What stands for a gap, besides an empty cell. It replaces the default for text, which is N/A, NULL and the like.
    text : str or list of str
        Columns to keep as text, although they look like numbers or dates.
    encoding : str
        The encoding of a text file. It is never guessed.
    separator : str, optional
        One character. A space means any run of spaces and tabs.
    header : bool, optional
        Whether the table starts with column names. Without them, the columns are column_1, column_2 and so on.
    decimal : {".", ","}, optional
        The decimal mark.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    sheet : str, optional
        The sheet of a workbook. By default, the first visible one that holds a table.

    Returns
    -------
    DataFrame
        Whole numbers are integers and true or false is boolean, both nullable where there are gaps.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rents.csv")
    ...     _ = path.write_text("Rents in 2024\n\nzip;rent\n01067;8,5\n80331;21,25\n")
    ...     read_table(path)
         zip   rent
    0  01067   8.50
    1  80331  21.25
    """
    options = Options(encoding, separator, header, decimal, day_first, na_values, text, sheet)
    wanted = None if columns is None else as_list(columns)
    with naming(path):
        opened = open_sheet(path, options, Role([*(wanted or []), *([id_column] if id_column else [])]))
        ids = None if id_column is None else find(column_names(opened), id_column)
        return load_table(opened, wanted, ids, column_names(opened)).rename_axis(id_column)


def column_names(sheet: Sheet) -> list[str]:
    """Return the sheet's names, with column_3 for a third column that has none."""
    return [name or f"column_{position + 1}" for position, name in enumerate(sheet.names)]


def load_table(
    sheet: Sheet, columns: list[str] | None, ids: int | None, names: list[str], unique: bool = True, doubt: str = ""
) -> pd.DataFrame:
    """Load the columns asked for, or all, indexed by the column at position `ids` if there is one.

    If ids must be `unique`, a row that is repeated exactly counts once. `doubt` ends a message about the ids.
    """
    if columns is None:
        wanted = {position: name for position, name in enumerate(names) if position != ids}
        if len(set(wanted.values())) < len(wanted):
            find(names, pd.Index(names)[pd.Index(names).duplicated()][0])
    else:
        wanted = find_all(names, columns)
        if ids in wanted:
            raise ValueError(f"column {wanted[ids]!r} names the rows, so it cannot also be one of their attributes.")
    frame = sheet.load(wanted, [] if ids is None else [ids])
    nameless = [j for j in wanted if columns is None and not sheet.names[j] and frame[j].isna().all()]
    table = frame[[position for position in wanted if position not in nameless]].rename(columns=wanted)
    if ids is None:
        return table.reset_index(drop=True)
    if frame[ids].hasnans:
        row = frame.index[frame[ids].isna()][0]
        raise ValueError(f"row {row} has no {names[ids]!r}; give it one or delete it.{doubt}")
    table.index = plain_integers(pd.Index(np.asarray(frame[ids])))
    if unique and not table.index.is_unique:
        keep = ~frame.duplicated().to_numpy()
        table, rows = table[keep], frame.index[keep]
        if not table.index.is_unique:
            node = table.index[table.index.duplicated()].tolist()[0]
            first, second = rows[table.index == node][:2]
            raise ValueError(
                f"rows {first} and {second} both describe {node!r} (column {names[ids]!r}), and they differ; "
                f"keep one of them.{doubt}"
            )
    return table
