"""Builds pyspiel states from their moves, and finds the moves that build a given state."""

import contextlib
import pickle
import weakref
from collections.abc import Iterator, Sequence

from open_spiel_vec._core.protocols import Game, State
from open_spiel_vec._spiel import facts, loading
from open_spiel_vec._system import native
from open_spiel_vec.snapshot import Position

# A generator that only picks the first player is matched by one of so many seeds.
_SPARE_SEEDS = 32


def _is_legal_jointly(state: State, joint: list[int]) -> bool:
    """A seat that cannot move passes with any action of the game, or with -1."""
    passes = range(-1, state.get_game().num_distinct_actions())
    return len(joint) == state.num_players() and all(
        action in (state.legal_actions(seat) or passes) for seat, action in enumerate(joint)
    )


def _can_happen(state: State, move: int) -> bool:
    """Chance is dealt from its outcomes, which some games do not all list as legal."""
    if move in state.legal_actions():
        return True
    return state.is_chance_node() and dict(state.chance_outcomes()).get(move, 0) > 0


def play_on(state: State, moves: Sequence[int], *, checked: bool = False) -> State:
    """Applies `moves`, which lists a joint move player by player."""
    at = 0
    while at < len(moves):
        if state.is_mean_field_node():
            state.update_distribution([0.0] * len(state.distribution_support()))
        elif state.is_simultaneous_node():
            joint = list(moves[at : at + state.num_players()])
            if checked and not _is_legal_jointly(state, joint):
                raise ValueError(f"the joint move {joint} is illegal")
            state.apply_actions(joint)
            at += len(joint)
        else:
            if checked and not _can_happen(state, moves[at]):
                raise ValueError(f"move {moves[at]} is illegal")
            state.apply_action(moves[at])
            at += 1
    return state


def play_up_to(state: State, game: Game, history: Sequence[int]) -> State:
    """Applies the rest of a history that is known to be legal."""
    moves, known, bridge = history[len(state.history()) :], facts.of(game), native.bridge()
    if bridge and known.is_all_cpp and not facts.is_mean_field(game):
        bridge.play_on(state, moves)
        return state
    return play_on(state, moves)


def seeded_copy(game: Game, seed: int) -> Game:
    return loading.from_parameters(facts.with_seed(loading.parameters(game), seed))


def scratch_copy(game: Game) -> Game:
    """A Game on which to make states without drawing from the generator inside `game`."""
    is_copied = facts.of(game).hides_randomness and loading.can_load_again(game)
    return seeded_copy(game, 0) if is_copied else game


def _first_state(game: Game, root: str | bytes, seed: int | None) -> State:
    if isinstance(root, bytes):
        return pickle.loads(root)
    if seed is not None:
        game = seeded_copy(game, seed)
    state = game.new_initial_state(root) if root else game.new_initial_state()
    if seed is not None:  # A state keeps only the C++ game alive, and not what we know of it.
        weakref.finalize(state, id, game).atexit = False
    return state


def build(game: Game, position: Position) -> State:
    if facts.of(game).wants_own_process:
        facts.check_globals(game)
    return play_up_to(_first_state(game, position.root, position.seed), game, position.history)


def replay_checked(game: Game, position: Position) -> State:
    """`build`, for moves that may be illegal. It raises ValueError for those."""
    first = _first_state(game, position.root, position.seed)
    played = first.history()
    if played != list(position.history[: len(played)]):
        raise ValueError("its history does not begin with the moves of its root")
    return play_on(first, position.history[len(played) :], checked=True)


def appearance(state: State) -> list[object]:
    kind, players = state.get_game().get_type(), range(state.num_players())
    seen: list[object] = [state.history(), state.current_player()]
    if not facts.is_written_in_python(state):  # Their default `str` holds an address.
        seen.append(str(state))
        if hasattr(state, "get_current_scores"):  # In spades, earlier hands leave their bags.
            seen.append(state.get_current_scores())
    if not state.is_chance_node() and not state.is_mean_field_node():
        seen += [list(state.returns()), *map(state.legal_actions, players)]
        if kind.provides_information_state_tensor:
            seen += map(state.information_state_tensor, players)
        elif kind.provides_observation_tensor:
            seen += map(state.observation_tensor, players)
    return seen


def are_alike(state: State, other: State) -> bool:
    return appearance(state) == appearance(other)


def root_text(state: State) -> str:
    """What the state says that it began from: "" for the usual start."""
    if not facts.is_written_in_python(state):
        for method in ("start_fen", "starting_state_str"):
            if hasattr(state, method):
                return str(getattr(state, method)())
    return ""


def _candidates(state: State, game: Game) -> Iterator[tuple[str | bytes, int | None]]:
    root = root_text(state) if facts.of(game).own.starts_from_text else ""
    if facts.of(game).takes_seed:
        levels = loading.levels(loading.shown_parameters(state.get_game()))
        own = [level.get(name) for level in levels if (name := facts.seed_parameter(level))]
        for seed in (*own[:1], -1, *range(_SPARE_SEEDS)):
            if seed is not None:
                yield root, seed
    else:
        yield root, None
        if root:  # Chess960 names as its start the board that chance has dealt.
            yield "", None
    with contextlib.suppress(Exception):
        yield pickle.dumps(state), None


def own_turns(state: State, game: Game, seat: int) -> list[State] | None:
    """The earlier states in which that seat had to move. None if they cannot be rebuilt."""
    history = state.full_history()  # type: ignore[attr-defined]
    moves = [at for at, move in enumerate(history) if move.player == seat]
    if not moves:
        return []
    if (position := position_of(state, game)) is None:
        return None
    walker, turns = _first_state(game, position.root, position.seed), []
    for at in moves:
        while (done := len(walker.history())) + _width(walker) <= at:
            play_on(walker, position.history[done : done + _width(walker)])
        if done > at:
            return None
        if walker.legal_actions(seat):
            turns.append(walker.clone())
    return turns


def _width(state: State) -> int:
    """The entries that its next move takes up in a history."""
    return state.num_players() if state.is_simultaneous_node() else 1


def position_of(state: State, game: Game) -> Position | None:
    """What `build` turns into an equal state on `game`, if anything does."""
    history = state.history()
    for root, seed in _candidates(state, game):
        with contextlib.suppress(Exception):  # Many ways of rebuilding a state fail in OpenSpiel.
            if are_alike(state, replay_checked(game, position := Position(history, root, seed))):
                return position
    return None
