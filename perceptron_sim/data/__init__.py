"""Table readers, and the encoding of raw values as a circuit's input codes."""
