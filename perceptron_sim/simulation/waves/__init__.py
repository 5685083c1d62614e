"""Waveforms: VCD output and input, and in-memory recording for reports."""
