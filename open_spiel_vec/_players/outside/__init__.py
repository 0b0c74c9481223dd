"""Other programs: their engines, their protocols and their game files."""
