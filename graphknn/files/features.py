"""A table whose rows are to be compared, so that its ids must not pass for a measurement."""

from collections.abc import Sequence

import pandas as pd

from graphknn.files.names import find, find_all, key
from graphknn.files.storage import FilePath, naming
from graphknn.files.tabular.layout import Role, cell_at
from graphknn.files.tabular.options import Options
from graphknn.files.tabular.sheets import open_sheet
from graphknn.files.tabular.table import column_names, load_table

_ID_NAMES = ("id", "node", "nodeid", "rowid", "rownames")


def read_features(
    path: FilePath,
    options: Options,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    target: str | None = None,
    id_column: str | None = None,
    unique: bool = False,
) -> pd.DataFrame:
    """Read the `columns`, or all but the ids, less those in `exclude`; and the `target`. The ids become the index.

    Without `id_column`, they are a column called id or node, or a first column with no name, as pandas and R write.
    """
    wanted = [*(columns or []), *filter(None, [target])]
    with naming(path):
        sheet = open_sheet(path, options, Role([*wanted, *filter(None, [id_column])]))
        names = column_names(sheet)
        asked = find_all(names, wanted)
        empty = [j for j, name in enumerate(sheet.names) if not name and not any(cell_at(r, j) for r in sheet.sample)]
        labels = [0] if sheet.has_header and not sheet.names[0] and 0 not in empty else []
        likely = [position for position, name in enumerate(names) if key(name) in _ID_NAMES] + labels
        ids = find(names, id_column) if id_column else next((j for j in likely if j not in asked), None)
        if columns is None:
            skipped = {ids, *labels, *empty}
            asked = {j: name for j, name in enumerate(names) if j not in skipped} | asked
        excluded = find_all(names, exclude)
        kept = [name for position, name in asked.items() if position not in excluded or name == target]
        table = load_table(sheet, kept, ids, names, unique)
    return table.rename_axis(None if ids is None else sheet.names[ids] or None)
