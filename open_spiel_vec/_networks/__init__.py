"""Private. `Network`, the built-in networks, and how one is found, built and searched with."""
