"""Private. The machine, optional packages, the compiled modules, and work on bits."""
