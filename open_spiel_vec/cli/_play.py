"""`play`: one game in the terminal, with a person in a seat or looking on."""

import argparse
from collections.abc import Callable

import numpy as np
import pyspiel

from open_spiel_vec import Batch, BatchEnv, UsageError, _judging, _outside, _players
from open_spiel_vec._players import Decisions
from open_spiel_vec._spiel import games
from open_spiel_vec._system import arguments
from open_spiel_vec.cli import _flags

_MOST_LISTED = 60


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("players", nargs="+", metavar="player", help=_flags.PLAYER)
    add("--seat", type=_flags.whole, help="Your seat, from 0. Without it, you watch the players.")
    _flags.add_manner(parser)
    _flags.add_match(parser, seed=None)


def _view(state: pyspiel.State, seat: int | None) -> str:
    kind = state.get_game().get_type()
    if seat is None or not games.has_secrets(state.get_game()):
        return str(getattr(state, "debug_string", state.__str__)())  # Chess draws its board there.
    if kind.provides_information_state_string:
        return str(state.information_state_string(seat))
    if kind.provides_observation_string:
        return str(state.observation_string(seat))
    recalls = kind.provides_information_state_tensor
    return str((state.information_state_tensor if recalls else state.observation_tensor)(seat))


def _meant(text: str, names: dict[int, str]) -> list[int]:
    """The moves that fit best. A name beats an id, since some games name their moves by numbers."""
    tests: list[Callable[[int, str], bool]] = [
        lambda action, name: text == name,
        lambda action, name: text.removeprefix("#") == str(action),
        lambda action, name: text.lower() == name.lower(),
        lambda action, name: [text.lower()] == name.lower().split()[-1:],  # Go's "B c3".
    ]
    fits = ([action for action, name in names.items() if test(action, name)] for test in tests)
    return next(filter(None, fits), [])


class _Person(_players.Player):
    name = "person"

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        ((state, seat),) = self.seats(turn)
        names = {a: state.action_to_string(seat, a).strip() for a in state.legal_actions(seat)}
        moves = [f"#{action} {name}" for action, name in names.items()]
        rest = ["and more: ? lists them all"] * (len(moves) > _MOST_LISTED)
        print(f"\n{_view(state, seat)}\nMoves: {', '.join(moves[:_MOST_LISTED] + rest)}")
        while len(fits := _meant(text := input("Your move: ").strip(), names)) != 1:
            if text == "?":
                print(", ".join(moves))
            else:
                fault = f"fits the ids {fits}" if fits else "is no legal move"
                print(f"{text!r} {fault}. Give a name or an id, or ? for the list.")
        return np.array(fits)


def _seated(
    arena: _judging.Arena, players: list[_players.Player], seat: int | None
) -> list[_players.Player]:
    count = arena.game.num_players()
    if seat is not None and seat not in range(count):
        raise UsageError(f"--seat must be from 0 to {count - 1} in this game, not {seat}")
    seated = arena.seated(players, seat)
    if seat is not None:
        seated.insert(seat, _Person())
    return seated


def _show_game(
    env: BatchEnv,
    batch: Batch,
    seated: list[_players.Player],
    seat: int | None,
    rng: np.random.Generator,
) -> tuple[Batch, _outside.Ending]:
    while not (batch.terminated[0] or batch.truncated[0]):
        (state,) = env.get_states()
        if seat is None:
            print(f"\n{_view(state, seat)}")
        actions = _judging.choose(batch, seated, rng)
        if _judging.resignations(batch, seated)[0]:
            return batch, "resignation"
        movers = range(len(seated)) if actions.ndim == 2 else batch.current_player.tolist()
        for mover, action in zip(movers, actions.ravel().tolist(), strict=True):
            # A move itself may be a secret. If it is not, the seat's next view has it.
            if action >= 0 and (seat in (None, mover) or not games.has_secrets(state.get_game())):
                print(f"Seat {mover} plays {state.action_to_string(mover, action)}")
        batch = env.step(actions)
    return batch, "rules" if batch.terminated[0] else "cut"


def _conclusion(
    batch: Batch, ending: _outside.Ending, returns: np.ndarray, seat: int | None
) -> str:
    listed = (
        f"{'you' if each == seat else f'seat {each}'} {x:g}" for each, x in enumerate(returns)
    )
    causes = {
        "rules": "The game is over",
        "cut": "The game was cut at its step limit",
        "resignation": f"Seat {batch.current_player[0]} resigns",
    }
    return f"{causes[ending]}. Returns: {', '.join(listed)}."


def run(options: argparse.Namespace) -> None:
    arguments.integer("seed", options.seed or 0, 0)
    players = [_judging.resolve(word, "a player", options.simulations) for word in options.players]
    for player in players:
        searches = options.search and isinstance(player, _players.RunPlayer)
        _judging.with_manner(player, options.greedy, options.simulations * searches)
    files, seat = (options.openings, options.save), options.seat
    arena = _judging.Arena(options.game, players, options.max_episode_steps, *files)
    seated, rng = _seated(arena, players, seat), np.random.default_rng(options.seed)
    start = arena.openings[rng.integers(len(arena.openings))] if arena.openings else None
    with arena.pool(1, options.seed, seated) as env:
        returns = np.zeros(len(seated))
        ending: _outside.Ending = "cut"
        batch = env.reset(states=start and [start])
        try:
            batch, ending = _show_game(env, batch, seated, seat, rng)
            resigned = arena.resigned_returns(batch.current_player[0])
            returns = resigned if ending == "resignation" else batch.episode_returns[0]
        except EOFError:  # The input ended at a prompt.
            return print()
        finally:  # A game that was broken off is saved too.
            arena.save([_judging.record(env, 0, seated, returns, ending)])
        print(f"\n{_view(env.get_states()[0], seat)}\n{_conclusion(batch, ending, returns, seat)}")
