"""The errors of training and evaluation."""

from open_spiel_vec import VecError

REPEATED = "Another rank on this machine has reported this."
"""A note on an error, by which a command knows to keep quiet."""


class CheckpointError(VecError):
    """A run's folder cannot be used as asked, or a player is of another game."""


class DivergenceError(VecError):
    """The network's numbers have blown up. The run's last good checkpoint is kept."""
