"""Grouping of single-bit port names, such as ``a[0]`` and ``a[1]``, into buses."""

import re
from collections.abc import Iterable

_BIT_NAME = re.compile(r"(.+)\[(0|[1-9][0-9]{0,8})\]")


def group_bus_bits(names: Iterable[str]) -> dict[str, list[str]]:
    """Map each bus in ``names`` to its bits, most significant first, and other names to themselves.

    A bus has at least two bits, with consecutive indices. The order of ``names`` is kept.
    """
    matches = {name: _BIT_NAME.fullmatch(name) for name in names}
    bit_indices: dict[str, list[int]] = {}
    for bit in filter(None, matches.values()):
        bit_indices.setdefault(bit[1], []).append(int(bit[2]))
    buses = {
        stem: [f"{stem}[{index}]" for index in sorted(indices, reverse=True)]
        for stem, indices in bit_indices.items()
        if stem not in matches and 0 < max(indices) - min(indices) == len(indices) - 1
    }
    groups = {}
    for name, match in matches.items():
        stem = match[1] if match and match[1] in buses else name
        groups[stem] = buses.get(stem, [name])
    return groups
