"""Private. `Network`, the general networks, and how one is searched with."""
