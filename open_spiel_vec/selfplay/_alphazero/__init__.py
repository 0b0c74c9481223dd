"""AlphaZero: a network learns the policies and values that a search with it finds."""

from open_spiel_vec.selfplay._alphazero.actor import Actor
from open_spiel_vec.selfplay._alphazero.forecasts import Forecasting, Settling
from open_spiel_vec.selfplay._alphazero.learner import Learner


class AlphaZero(Learner):
    """A subclass may override `loss` and extend `Settings`: docs/own-network.md."""

    def actor(self) -> Actor:
        kind = Settling if self.policy.forecasts_decide else Forecasting
        return (kind if self.policy.forecast_size else Actor)(
            self.policy, self.settings, self.setup
        )
