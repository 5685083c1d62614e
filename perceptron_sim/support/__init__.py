"""Utilities shared by all packages: output files, text, errors and external tools."""
