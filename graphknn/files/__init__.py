"""File formats: networks and tables in, results out.

`tabular` reads delimited text, workbooks and Parquet; `formats` reads the graph formats; `network` joins edges and
nodes from either; `writing` saves results.
"""

from graphknn.files.network import read
from graphknn.files.tabular import read_table
from graphknn.files.writing import write_network, write_table

__all__ = ["read", "read_table", "write_network", "write_table"]
