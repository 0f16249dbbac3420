"""Vectors to neighbours.

One distance, many filters
--------------------------
The distance of two rows is defined once, by `graphknn.space`: float64 differences, then the column's factor, then a
sum in a fixed order. `kernels.distance` repeats that arithmetic to the last bit. An engine may discard a pair only by
a bound proved below, and it measures every other pair. Lists are ordered by (distance, row). So the exact engines
agree with each other exactly, on any number of threads and in any batch.

    knn_graph, NeighborIndex      columns, scale and metric
      Searcher                    duplicates, ties, limits
        Chooser                   size, width, a sample's intrinsic dimension, a trial of the tree, k
          Direct, Listed          NumPy: small inputs, cdist's metrics, precomputed distances
          Tree                    few dimensions; categories and gaps; any exponent
          Views   -> Tree         columns of very many categories
          Tiles, Cells            many dimensions: exact, and with `recall`
          Masked  -> Tree         many dimensions with categories or gaps; its module derives its bound
          Inverted                sparse rows
          Settled -> Chooser      Mahalanobis and great-circle, through a map
          Blocks  -> Chooser      memory maps that the tree would copy

Work goes to threads in chunks of a fraction of a second, which lets Ctrl-C and the progress bar through.

The bounds
----------
Let d be the number of columns, e = 2^-52, and L the k-th distance so far. Each operation errs by at most e/2.

**Sums.** A sum of d non-negative terms, in any order, is within a relative (d - 1) e/2 of the true sum, and each term
adds three roundings. So two ways of computing a distance differ by less than the factor `stretch` = 1 + (d + 8) e.
Sums outside [1e-280, 1e280] may have overflowed or underflowed: the distance is then recomputed in units of its
largest term, and no limit is set below 1e-280. Filters compare with `radius` = L * stretch + leeway, inclusively.

**Tree.** Rounding is monotonic, so a column's gap to a box never exceeds its gap to a row in the box. A category's gap
is capped at 1 on both sides, and where a box holds a missing cell the gap is lowered to that cell's cost. For a
general p, terms are (gap / radius)^p with the logarithm and the exponential replaced by parabolas that lie below them.

**Tiles.** Rows are centred, turned onto orthonormal axes, shortened (the dropped coordinates are replaced by their
length, and ||a| - |b|| <= |a - b|), drawn into a ball or cube, and rounded to integers. None of the steps before the
rounding moves two rows apart. The rounding moves each of the h coordinates by at most half a step, so codes lie at
most radius / step + sqrt(h) apart (h for Manhattan, 1 for Chebyshev). The float64 errors are relative to a row's own
length, which ends at most 22,500 steps. The largest, in the dropped length, is sqrt(2 d sqrt(h) e) of that: under half
a step for each row at the widest input, and one more step of slack covers both. Integer sums are exact, and cannot
overflow within the ball. Where neighbours lie closer than the range can resolve, each column is instead folded with a
period that is a power of two: folding errs by e of the period and moves no two rows apart. A query that wastes too
many measurements is searched again with codes fitted to its own scale, and one whose guessed limit held fewer than k
rows is searched again without.

**Cosine.** Filters see unit vectors, whose chord is sqrt(2 L). 1 - cos errs by at most (d + 8) e absolutely, and is
used only above 1e-3, which gives the stretch; below that the unit vectors are subtracted, and their rounding is the
leeway. A zero row stays at the origin, nearer to everything than its true chord of sqrt(2).

**Products.** In `Direct` and `Inverted`, |q|² + |x|² - 2 q.x errs by at most about d e (|q|² + |x|²), where d counts
the stored terms; four or more times that is taken off. The Manhattan form, with min(|q|, |x|) for the product, is
alike. Whole numbers with sums under 2^48 have no error.

**Maps.** The image of a row errs by at most `doubt`: a few e on the unit sphere, and (d + 8) e |x| |root|_F for a
matrix product. `Settled` measures directly every entry within twice that of another, or not known to nine digits, and
searches deeper until the last entry, less the doubt, lies beyond the k-th.
"""

from graphknn.search.graphs import knn_graph
from graphknn.search.index import NeighborIndex
from graphknn.search.searcher import Searcher
from graphknn.search.ties import TIE, Reach, tie_blocks, tie_shares

__all__ = ["TIE", "NeighborIndex", "Reach", "Searcher", "knn_graph", "tie_blocks", "tie_shares"]
