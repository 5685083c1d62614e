"""Mapping of combinational logic to a network of neurons, with an equivalence proof."""

from .mapper import MAX_GATES, map_logic, map_tables

__all__ = ["MAX_GATES", "map_logic", "map_tables"]
