"""Groups of things that are linked, directly or through others."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each row's group, given the links from rows `a` to rows `b`."""
    return connected_components(coo_array((np.ones(len(a), bool), (a, b)), (count, count)), directed=False)[1]


def batches(count: int, a: np.ndarray, b: np.ndarray, size: int) -> np.ndarray:
    """Each row's batch of about `size` rows. No group is split."""
    groups = components(count, a, b)
    return (np.bincount(groups).cumsum() // size)[groups]
