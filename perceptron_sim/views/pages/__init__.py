"""Self-contained HTML pages. Python builds the data, and the scripts in assets/ render it."""
