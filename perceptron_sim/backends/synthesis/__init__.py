"""Synthesis, place and route: area, clock rate and bitstreams."""
