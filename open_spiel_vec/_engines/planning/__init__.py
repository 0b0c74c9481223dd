"""Which engine serves a game, and why."""
