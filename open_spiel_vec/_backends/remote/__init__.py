"""Blocks in supervised workers, which a Transport starts and reaches."""
