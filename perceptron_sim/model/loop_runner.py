"""Runs a Python loop over arrays: interpreted while the run is short, then compiled by Numba."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

import numpy as np

from .code_arrays import Array

# Interpreting this many multiplications in the integer model and again in the float reference
# takes about as long as importing Numba and loading both from its cache.
JIT_THRESHOLD = 3_000_000

type Loop = Callable[..., Any]
type ArrayTypes = tuple[tuple[np.dtype[Any], int], ...]  # the dtype and ndim of each array

_multiplication_counts = Counter[tuple[Loop, ArrayTypes, ArrayTypes]]()


def run_loop(loop: Loop, state: list[Array], inputs: list[Array], multiplication_count: int) -> Any:
    """Return ``loop(*state, *inputs)``. The interpreter and Numba give bit-identical results.

    Parameters
    ----------
    loop
        A function in the subset of Python that Numba compiles, which also accepts nested lists.
        Compiled integer arithmetic is 64 bits wide, so the caller must rule out overflow.
    state
        C-contiguous arrays that ``loop`` updates in place.
    inputs
        Arrays that ``loop`` only reads.
    multiplication_count
        The cost of this call. ``loop`` is compiled for a combination of array types once its
        total cost on them exceeds ``JIT_THRESHOLD``. Object arrays are always interpreted.
    """
    if all(array.dtype != object for array in (*state, *inputs)):
        key = loop, _get_array_types(state), _get_array_types(inputs)
        _multiplication_counts[key] += multiplication_count
        if _multiplication_counts[key] > JIT_THRESHOLD:
            inputs = [_to_compiled_input(array) for array in inputs]
            return _compile_loop(loop, key[1], _get_array_types(inputs))(*state, *inputs)
    state_lists = [array.tolist() for array in state]
    result = loop(*state_lists, *(array.tolist() for array in inputs))
    for array, values in zip(state, state_lists, strict=True):
        if values:
            array[:] = values
    return result


def _get_array_types(arrays: list[Array]) -> ArrayTypes:
    return tuple([(array.dtype, array.ndim) for array in arrays])


def _to_compiled_input(array: Array) -> Array:
    # Numba would promote the product of a uint64 and an int64 to float64.
    return np.ascontiguousarray(array, np.int64 if array.dtype == np.uint64 else None)


@cache
def _compile_loop(loop: Loop, state_types: ArrayTypes, input_types: ArrayTypes) -> Loop:
    import numba

    signature = tuple(
        numba.types.Array(numba.from_dtype(dtype), ndim, "C", readonly=is_input)
        for array_types, is_input in ((state_types, False), (input_types, True))
        for dtype, ndim in array_types
    )
    options = {"nogil": True, "error_model": "numpy"}
    # The disk cache is optional. Numba raises if it is unwritable or corrupt, and processes that
    # fill it concurrently can store one signature's code under another's key.
    with suppress(Exception):
        cached_loop = numba.njit(signature, cache=True, **options)(loop)
        if cached_loop.signatures == [signature]:
            return cast(Loop, cached_loop)
    return cast(Loop, numba.njit(signature, **options)(loop))
