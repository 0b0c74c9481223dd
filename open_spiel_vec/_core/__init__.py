"""Private. What engines, backends and the pool know of each other."""
