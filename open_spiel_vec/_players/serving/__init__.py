"""A player as an engine, on standard input and output."""
