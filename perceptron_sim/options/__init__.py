"""The options of every command, each declared once as a dataclass field.

The command line, the keywords and docstrings of the public functions, and the parameters of
``CircuitClassifier`` are derived from these fields. This package imports neither NumPy nor Amaranth
until a value is parsed, so that ``--help`` stays fast.
"""
