"""Packs: eight floats that the processor handles at once.

Kernels are ordinary Python over flat arrays. This file gives each pack operation's meaning in NumPy, and
`intrinsics` gives the same operation to the compiler. Arithmetic between packs and numbers works as in NumPy.
"""

import numpy as np

from enetcli.arrays import Floats

WIDTH = 8
Pack = Floats


def padded(count: int) -> int:
    return (count + WIDTH - 1) // WIDTH * WIDTH


def aligned(count: int) -> Floats:
    """Zeros that start on a cache line, since a pack that straddles two lines takes twice as long to move."""
    memory = np.zeros(count + WIDTH)
    start = -memory.ctypes.data // 8 % WIDTH
    return memory[start : start + count]


def at(array: Floats, start: int) -> Floats:
    return array[start:]


def load(array: Floats, start: int) -> Pack:
    return array[start : start + WIDTH].copy()


def store(array: Floats, start: int, pack: Pack) -> None:
    array[start : start + WIDTH] = pack


def spread(value: float) -> Pack:
    return np.full(WIDTH, value)


def total(pack: Pack) -> float:
    return float(pack.sum())


def largest(pack: Pack) -> float:
    return float(pack.max())


def if_above(left: Pack, right: Pack | float, then: Pack | float, otherwise: Pack | float) -> Pack:
    return np.where(left > right, then, otherwise)


def exp(pack: Pack) -> Pack:
    return np.exp(pack)


def log1p(pack: Pack) -> Pack:
    return np.log1p(pack)
