"""Presentation: terminal output, HTML pages, and figures for notebooks.

The result of each command is printed by ``show_<command>`` in the module ``<command>_view``.
"""
