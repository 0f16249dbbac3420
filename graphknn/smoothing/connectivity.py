"""Which vertices the evidence can reach."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphknn.graph import Graph

_COMPILED = 5_000_000  # edges


def undirected(graph: Graph) -> Graph:
    """Return the graph with each edge running both ways."""
    return graph if graph.symmetric else graph.symmetrize()


def components(weights: csr_array) -> NDArray:
    """Number the components that the positive weights of a symmetric matrix form."""
    from scipy.sparse.csgraph import connected_components

    if not weights.data.all():
        weights = weights.copy()
        weights.eliminate_zeros()
    if weights.nnz > _COMPILED:
        from graphknn.smoothing.compiled import join_components

        roots = np.arange(weights.shape[0], dtype=weights.indices.dtype)
        join_components(weights.indptr, weights.indices, roots)
        return (roots == np.arange(len(roots))).cumsum()[roots] - 1
    return connected_components(weights, connection="strong")[1]  # the same as "weak" here, and needs no transpose


def sharing(component: NDArray, observed: NDArray) -> NDArray:
    """Mark the vertices whose component holds an observed one."""
    return (np.bincount(component, observed) > 0)[component]


def reaching(graph: Graph, observed: NDArray) -> NDArray:
    """Mark the vertices that are observed, or have a path of positive weights to one."""
    from scipy.sparse.csgraph import breadth_first_order

    weights = graph.weights
    near = observed | (weights @ observed.astype(float) > 0)
    far = np.flatnonzero(~near)
    if len(far):
        onward = weights[far]
        starts = np.flatnonzero(onward @ near.astype(float))
        back = onward[:, far] if graph.symmetric else onward[:, far].T.tocsr()
        back.eliminate_zeros()
        indptr, indices = np.append(back.indptr, back.nnz + len(starts)), np.append(back.indices, starts)
        rooted = csr_array(
            (np.ones(len(indices)), indices.astype(np.int32), indptr.astype(np.int32)), (len(far) + 1,) * 2
        )
        near[far[breadth_first_order(rooted, len(far), return_predecessors=False)[1:]]] = True
    return near
