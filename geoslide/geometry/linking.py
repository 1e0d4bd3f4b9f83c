"""Groups of things that are linked, directly or through others."""

import numpy as np


def components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each row's group, given the links from rows `a` to rows `b`."""
    from scipy.sparse import coo_array, csgraph  # takes a while to load, and mapping one scene does without

    links = coo_array((np.ones(len(a), bool), (a, b)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]


def batches(count: int, a: np.ndarray, b: np.ndarray, size: int) -> np.ndarray:
    """Each row's batch of about `size` rows. No group is split."""
    groups = components(count, a, b)
    return (np.bincount(groups).cumsum() // size)[groups]


def rows_by_number(numbers: np.ndarray) -> list[np.ndarray]:
    """The rows that hold each number, by rising number."""
    order = np.argsort(numbers, kind="stable")
    starts = np.flatnonzero(np.diff(numbers[order])) + 1
    return np.split(order, starts) if len(order) else []
