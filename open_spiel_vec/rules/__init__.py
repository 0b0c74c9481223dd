"""Your own game, written once in Python: an ordinary pyspiel game, and a compiled engine."""
