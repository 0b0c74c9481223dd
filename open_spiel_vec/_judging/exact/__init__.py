"""Judges a player exactly, by the best response to it. docs/exploitability.md is the manual."""

import pyspiel
from open_spiel.python.policy import Policy

from open_spiel_vec import UnsupportedGameError, UsageError
from open_spiel_vec._judging.exact import asking, plans
from open_spiel_vec._judging.exact.walks import Response, Walk
from open_spiel_vec._judging.resolving import PlayerArgument, resolve_for_weights
from open_spiel_vec._players.kinds import Player
from open_spiel_vec._spiel import games


class Judge:
    """Lists a game once, for any number of players. A hasty one takes on only quick work."""

    def __init__(self, game: pyspiel.Game, is_hasty: bool = False) -> None:
        self.game, self._plan = game, plans.of(game, is_hasty)
        self._walk: Walk | None = None

    @property
    def obstacle(self) -> str:
        """Why it cannot judge in this game. Empty if it can."""
        return self._plan if isinstance(self._plan, str) else ""

    @property
    def needs_patience(self) -> bool:
        """Whether its haste is the obstacle."""
        return self._plan == plans.TOO_SLOW

    def respond(self, player: Player) -> Response:
        if isinstance(self._plan, str):
            raise UnsupportedGameError(f"cannot solve {self.game}: {self._plan}")
        self._walk = self._walk or self._plan()
        return self._walk.respond(asking.policy_of(player, self._walk))


class BestResponse(Policy):
    """In each seat, the best that one can do while the judged player has all the others."""

    def __init__(self, game: pyspiel.Game, response: Response) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._action = response.action
        self.exploitability = response.exploitability
        self.returns, self.self_play_returns = response.returns, response.self_play_returns

    def action_probabilities(
        self, state: pyspiel.State, player_id: int | None = None
    ) -> dict[int, float]:
        if not state.is_player_node() or player_id not in (None, state.current_player()):
            raise UsageError("a best response answers only for the player who is to move")
        best = self._action(state)
        return {action: float(action == best) for action in state.legal_actions()}


def _case(given: PlayerArgument, game: str | pyspiel.Game | None) -> tuple[Judge, Player]:
    if given is None:
        raise UsageError("name one player to judge, as the first argument")
    asking.require_probabilities(player := resolve_for_weights(given, "the player"))
    game = games.load(game) if isinstance(game, str) else game or player.game
    if not isinstance(game, pyspiel.Game):
        problem = "the player names no game" if game is None else f"{game!r} is not a game"
        raise UsageError(f"{problem}, so pass game=... with a game string or a pyspiel.Game")
    player.accept(game)
    player.require_game(game)
    return Judge(game), player


def exploitability(
    player: PlayerArgument, *, game: str | pyspiel.Game | None = None
) -> float | None:
    """Computes exactly how much a best response gains on a player.

    Args:
        player: A run's folder or its `load_policy`, an OpenSpiel Policy, "random", or an object
            with `probabilities(decisions)`. A run is judged by its stochastic policy.
        game: Needed when the player names none.

    Returns:
        NashConv over the number of players. None if the game is too large, or is not turn-based.

    Raises:
        CheckpointError: The folder holds no sound run, or the player is of another game.
        UsageError: An argument is wrong, or the player has no probabilities.
        UnsupportedGameError: `make` refuses the game, the work would not fit in this machine's
            memory, or the player tells apart histories that the solver takes for one.
    """
    judge, judged = _case(player, game)
    return None if judge.obstacle else judge.respond(judged).exploitability


def best_response(
    player: PlayerArgument, *, game: str | pyspiel.Game | None = None
) -> BestResponse:
    """Computes the player that attains `exploitability`, and takes the same arguments.

    Returns:
        An OpenSpiel policy for every seat. It also has `exploitability`, and for each seat its own
        expected `returns` and the judged player's `self_play_returns`.

    Raises:
        UnsupportedGameError: Where `exploitability` is None. Its other errors are the same.
    """
    judge, judged = _case(player, game)
    return BestResponse(judge.game, judge.respond(judged))
