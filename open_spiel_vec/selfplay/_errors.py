"""The errors of training and evaluation."""

from open_spiel_vec import VecError


class CheckpointError(VecError):
    """A run's folder cannot be used as asked."""


class DivergenceError(VecError):
    """The network's numbers have blown up. The run's last good checkpoint is kept."""
