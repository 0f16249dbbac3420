"""Tables as people save them.

`layout` finds the separator and the header, `cells` has pandas parse the rows, `values` (with `numbers` and `dates`)
settles what each column holds, and `sheets` puts these behind one interface for text, workbooks and Parquet.
"""

from graphknn.files.tabular.options import Options
from graphknn.files.tabular.table import read_table

__all__ = ["Options", "read_table"]
