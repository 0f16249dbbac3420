"""The graph formats. Each reader takes a path, the edge attributes wanted and an encoding, and gives a `Network`.

They fill columns, not NetworkX graphs: that is several times faster, and takes repeated and mixed edges as they come.
"""

from graphknn.files.formats.gml import read_gml
from graphknn.files.formats.markup import read_gexf, read_graphml
from graphknn.files.formats.network import Network
from graphknn.files.formats.pajek import read_pajek

READERS = {".graphml": read_graphml, ".gexf": read_gexf, ".gml": read_gml, ".net": read_pajek, ".paj": read_pajek}

__all__ = ["READERS", "Network"]
