"""The plain form as an ordinary pyspiel game."""

import contextlib
import functools
import random
from collections.abc import Callable, Sequence

import numpy as np
import pyspiel

from open_spiel_vec._core.protocols import CHANCE, SIMULTANEOUS, TERMINAL, Parameters
from open_spiel_vec._spiel import states
from open_spiel_vec._spiel.own_game import CompiledRules, OwnGame
from open_spiel_vec.errors import RulesError, UnsupportedGameError
from open_spiel_vec.rules import _plain, _position
from open_spiel_vec.rules._definition import Definition
from open_spiel_vec.snapshot import Position

_Type = pyspiel.GameType
_SAMPLED_MOVES = 400
_pays_early: dict[str, bool] = {}


def _game_type(game: Definition, pays_early: bool) -> pyspiel.GameType:
    chance, knowledge = _Type.ChanceMode, _Type.Information
    return _Type(
        short_name=game.name,
        long_name=game.name,
        dynamics=_Type.Dynamics.SIMULTANEOUS if game.simultaneous else _Type.Dynamics.SEQUENTIAL,
        chance_mode=chance.EXPLICIT_STOCHASTIC if game.chance_outcomes else chance.DETERMINISTIC,
        information=(
            knowledge.IMPERFECT_INFORMATION
            if game.hidden_information
            else knowledge.PERFECT_INFORMATION
        ),
        utility=_Type.Utility.ZERO_SUM if game.zero_sum else _Type.Utility.GENERAL_SUM,
        reward_model=_Type.RewardModel.REWARDS if pays_early else _Type.RewardModel.TERMINAL,
        max_num_players=game.players,
        min_num_players=game.players,
        provides_information_state_string=True,
        provides_information_state_tensor=game.hidden_information,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification={},
    )


def _is_seen_to_pay_early(game: Definition) -> bool:
    """OpenSpiel's MCTS takes only games that say they pay at the end. No reward depends on this."""
    rng = random.Random(0)
    with contextlib.suppress(RulesError):  # It is raised again where it is met in play.
        node = first = _plain.first_node(game)
        for _ in range(_SAMPLED_MOVES * (first.mover != TERMINAL)):
            if node.mover == CHANCE:
                actions = [rng.choice(node.chances)[0]]
            else:
                seats = node.legal if node.mover == SIMULTANEOUS else [node.legal[node.mover]]
                actions = [rng.choice(legal or [0]) for legal in seats]
            if (node := _plain.next_node(game, node, actions)).mover == TERMINAL:
                node = first
            elif any(node.returns):
                return True
    return False


class Loader:
    """What pyspiel calls to load the game."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self._itself = self  # pyspiel lets go after Python has ended, when freeing it would crash.

    def __call__(self, params: Parameters | None = None) -> "Game":
        return Game(self.definition.frozen())


def register(definition: Definition) -> None:
    pyspiel.register_game(_game_type(definition, pays_early=True), Loader(definition))


class Game(OwnGame):
    def __init__(self, definition: Definition) -> None:
        self.definition, self.digest = definition, definition.digest()
        self.is_binary, self.symmetries = definition.binary, definition.symmetries
        self.sides, self.loader = definition.sides, Loader(definition)
        self.methods = frozenset(definition.methods)
        if self.digest not in _pays_early:
            _pays_early[self.digest] = _is_seen_to_pay_early(definition)
        info = pyspiel.GameInfo(
            num_distinct_actions=definition.actions,
            max_chance_outcomes=definition.chance_outcomes,
            num_players=definition.players,
            min_utility=definition.utility[0],
            max_utility=definition.utility[1],
            utility_sum=0.0 if definition.zero_sum else None,
            max_game_length=definition.max_moves,
        )
        super().__init__(_game_type(definition, _pays_early[self.digest]), info, {})

    def __reduce__(self) -> tuple[object, ...]:
        return pyspiel.load_game, (self.definition.name,)

    @functools.cached_property
    def _first_node(self) -> _plain.Node:
        return _plain.first_node(self.definition)

    def new_initial_state(self) -> "State":
        return State(self, self._first_node)

    def max_chance_nodes_in_history(self) -> int:
        return self.definition.max_chance_events

    def make_py_observer(self, kind: object = None, params: object = None) -> "Observer":
        return Observer(self.definition, getattr(kind, "perfect_recall", False))

    def why_not_compiled(self) -> str:
        try:
            import numba
        except ImportError as error:
            return f"Numba cannot be imported ({error}). It comes with open_spiel_vec[rules]"
        return "NUMBA_DISABLE_JIT is set" if vars(numba.config)["DISABLE_JIT"] else ""

    def compiled(self) -> CompiledRules:
        from open_spiel_vec.rules import _compiling

        try:
            self.new_initial_state()  # Plain Python says more plainly what is wrong.
        except RulesError as error:
            raise UnsupportedGameError(f"there is an error {error}") from None
        return _compiling.compiled(self.definition)


class State(pyspiel.State):
    def __init__(self, game: Game, node: _plain.Node) -> None:
        super().__init__(game)
        self.node = node

    def __reduce__(self) -> tuple[object, ...]:
        return states.build, (self.get_game(), Position(self.history()))

    @property
    def _definition(self) -> Definition:
        return self.get_game().definition

    def current_player(self) -> int:
        return self.node.mover

    def is_terminal(self) -> bool:
        return self.node.mover == TERMINAL

    def _legal_actions(self, player: int) -> list[int]:
        if player < 0:
            raise ValueError("the players move at once here, so ask for legal_actions(player)")
        return self.node.legal[player]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(self.node.chances)

    def _apply_action(self, action: int) -> None:
        self._apply_actions([action])

    def _apply_actions(self, actions: Sequence[int]) -> None:
        self.node = _plain.next_node(self._definition, self.node, actions)

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "State":
        """A world that the player cannot tell from this one. Its `history` stays this one's."""
        if "redeal" not in (game := self._definition).methods:
            raise UnsupportedGameError(f"{game.name} has no method redeal(self, player, draws)")
        world, rng = self.clone(), np.random.default_rng(int(sampler() * 2**53))
        world.node = _plain.redealt(game, self.node, player, rng.random(game.draws).tolist())
        return world

    def returns(self) -> list[float]:
        return list(self.node.returns)

    def rewards(self) -> list[float]:
        return [now - then for now, then in zip(self.node.returns, self.node.paid, strict=True)]

    def _action_to_string(self, player: int, action: int) -> str:
        if player == CHANCE or "action_name" not in self._definition.methods:
            return str(action)
        return _plain.text(self._definition, self.node, "action_name", action)

    def __str__(self) -> str:
        game = self._definition
        if "__str__" in game.methods:
            return _plain.text(game, self.node, "__str__")
        values = np.frombuffer(self.node.position, _position.plain_type(game.position))
        return "\n".join(
            f"{name}: {values[name][0].tolist()}" for name in game.position.names or ()
        )


class Observer:
    def __init__(self, definition: Definition, has_recall: bool) -> None:
        self._definition, self._has_recall = definition, has_recall
        view = np.zeros(definition.tensor_shape, np.float32)
        self.tensor, self.dict = view.ravel(), {"observation": view}

    def set_from(self, state: State, player: int) -> None:
        _plain.observe(self._definition, state.node, player, self.dict["observation"])

    def string_from(self, state: State, player: int) -> str:
        if "describe" in self._definition.methods and not self._has_recall:
            return _plain.text(self._definition, state.node, "describe", player)
        if not self._definition.hidden_information:
            return ", ".join(map(str, state.history())) if self._has_recall else str(state)
        view = np.zeros(self._definition.tensor_shape, np.float32)
        _plain.observe(self._definition, state.node, player, view)
        seen = (
            f"{at}={view[tuple(at)]!s}".removesuffix("=1.0") for at in np.argwhere(view).tolist()
        )
        return f"player {player} sees {' '.join(seen)}"
