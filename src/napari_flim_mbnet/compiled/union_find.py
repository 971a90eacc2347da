"""Disjoint sets, for kernels. In `parents`, a set's root is its own parent."""

import numpy as np
from numba.extending import register_jitable


@register_jitable
def find_root(parents: np.ndarray, member: int) -> int:
    """It halves the path on its way. Unsigned indices spare the test for a negative one."""
    while parents[np.uintp(member)] != member:
        grandparent = parents[np.uintp(parents[np.uintp(member)])]
        parents[np.uintp(member)] = grandparent
        member = grandparent
    return member


@register_jitable
def unite(parents: np.ndarray, one: int, other: int) -> None:
    """Join two members' sets. The lower root stays the root."""
    first, second = find_root(parents, one), find_root(parents, other)
    parents[np.uintp(max(first, second))] = min(first, second)
