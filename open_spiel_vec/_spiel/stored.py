"""Holds a stored episode against its game's rules, since OpenSpiel crashes on some wrong moves."""

from collections.abc import Callable

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._spiel import facts, identity, states
from open_spiel_vec.snapshot import Episode, Position, damaged


def _check_start(game: Game, position: Position) -> None:
    known = facts.of(game)
    is_pickled = isinstance(position.root, bytes)
    # A Python game's `new_initial_state` would unpickle the text.
    if position.root and not is_pickled and not known.own.starts_from_text:
        raise ValueError("this game takes no root")
    if (position.seed is not None) != (known.takes_seed and not is_pickled):
        raise ValueError("its seed does not fit this game")


def _replay(game: Game, position: Position) -> None:
    state = states.replay_checked(states.scratch_copy(game), position)
    if position.root:
        states.appearance(state)  # Some roots load, and fail only when they are looked at.
        if identity.of(state.get_game()) != identity.of(game):
            raise ValueError("its root is of another game")


def check(
    game: Game, episode: Episode, is_known_legal: Callable[[Episode], bool] = lambda _: False
) -> None:
    """Raises UsageError unless the episode could be one of this game's.

    `is_known_legal` is a faster check of its position, which may fail to vouch for a sound one.
    """
    known = facts.of(game)
    try:
        if len(episode.returns) != game.num_players():
            raise ValueError(f"it has returns for {len(episode.returns)} players")
        if episode.earlier and (known.takes_seed or not known.hides_randomness):
            raise ValueError("this game has no earlier episodes")
        if episode.position:
            _check_start(game, episode.position)
            if not is_known_legal(episode):
                _replay(game, episode.position)
        for history in episode.earlier:
            _replay(game, Position(history))
    except Exception as error:
        raise damaged(str(error) or repr(error)) from None
