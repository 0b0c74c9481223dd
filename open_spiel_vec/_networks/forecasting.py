"""Networks that forecast more of an episode's ending than who wins."""

from torch import Tensor

from open_spiel_vec._networks.base import Network


class Forecaster(Network):
    """Its values follow from its forecasts, so AlphaZero trains those in their place.

    Forecasts are [B, A], and turn with the board as the actions do. Each lies between -1 and 1,
    reaches one of those when it is certain, and means the same whoever is to move.
    """

    def judge(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the values and the forecasts."""
        raise NotImplementedError

    def outcome(self, info_state: Tensor) -> Tensor:
        """What the forecasts should have been, if an episode ends with this view."""
        raise NotImplementedError

    def forecast_loss(self, forecasts: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Named scalars, each a mean over the rows."""
        raise NotImplementedError

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        return self.judge(info_state, players)[:2]
