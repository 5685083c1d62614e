"""Linear separability when the features include the product of each pair of inputs."""

from collections import Counter
from itertools import combinations

import numpy as np

from ..model.input_vectors import enumerate_rows
from .input_ranking import Conflict
from .linear_separation import build_feature_rows, find_inseparable_rows
from .ranked_conflicts import find_conflict_in_rows
from .truth_tables import BoolArray, count_inputs

_MAX_COFACTOR_TRIALS = 4


def find_pair_conflict(values: BoolArray) -> Conflict | None:
    """Return a conflict of the table ``values`` with pair features, or None if it is separable."""
    if parity := _find_parity_subcube(values):
        return parity
    origins = np.arange(len(values))
    if (conflict := find_inseparable_rows(build_feature_rows(values, pairs=True))) is None:
        return None

    # Certificate length grows steeply with the input count, so restrict to inseparable cofactors.
    while True:
        bits = enumerate_rows(count_inputs(origins))
        cofactors = sorted(
            np.r_[bits.T == 0, bits.T == 1], key=lambda cofactor: -cofactor[conflict].sum()
        )
        for cofactor in cofactors[:_MAX_COFACTOR_TRIALS]:
            smaller = find_inseparable_rows(
                build_feature_rows(values[origins[cofactor]], pairs=True)
            )
            if smaller is not None:
                origins, conflict = origins[cofactor], smaller
                break
        else:
            features = build_feature_rows(values[origins], pairs=True)
            return find_conflict_in_rows(origins[conflict], features[conflict])


def _find_parity_subcube(values: BoolArray) -> Conflict | None:
    """Find eight rows on which ``values`` is a three-input parity: the shortest such conflict."""
    input_count = count_inputs(values)
    rows = np.arange(len(values))
    flips = {1 << index: values != values[rows ^ 1 << index] for index in range(input_count)}
    for a, b in combinations(flips, 2):
        squares = np.flatnonzero(flips[a] & flips[b] & flips[a][rows ^ b])
        for c in (c for c in flips if c > b):
            cubes = squares[flips[c][squares] & np.isin(squares ^ c, squares, kind="table")]
            if len(cubes):
                return Counter((cubes[0] ^ enumerate_rows(3) @ [a, b, c]).tolist())
    return None
