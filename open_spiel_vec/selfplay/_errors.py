"""The errors of training and evaluation."""

from open_spiel_vec import UsageError, VecError


class CheckpointError(VecError):
    """A run's folder cannot be used as asked."""


class PlayerError(CheckpointError, UsageError):
    """A player is missing, or is of another game. Callers know it by either of its bases."""


class DivergenceError(VecError):
    """The network's numbers have blown up. The run's last good checkpoint is kept."""
