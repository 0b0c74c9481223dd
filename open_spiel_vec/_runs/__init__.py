"""Private. A run's folder: its checkpoint, metrics and pictures, and its network for play."""
