"""What the values of a tensor can be, as read from each game's source.

Users store packed rows, so changing a layout here, or giving one to a game that had none, needs a
new version of the format.
"""

import math
from collections.abc import Callable, Sequence

from open_spiel_vec._core.protocols import Game
from open_spiel_vec._system.packing import Run

Shape = Sequence[int]
Layout = Callable[[Game, Shape], list[Run]]


def _bits(length: int, repeat: int = 1) -> Run:
    return Run("bit", length, repeat)


def _bytes(length: int, repeat: int = 1, divisor: int = 1) -> Run:
    return Run("byte", length, repeat, divisor)


def _floats(length: int, repeat: int = 1) -> Run:
    return Run("float", length, repeat)


def bits(game: Game, shape: Shape) -> list[Run]:
    return [_bits(math.prod(shape))]


def small_integers(game: Game, shape: Shape) -> list[Run]:
    return [_bytes(math.prod(shape))]


def floats(game: Game, shape: Shape) -> list[Run]:
    return [_floats(math.prod(shape))]


def _chessboard(planes: int, clock: Run) -> list[Run]:
    """Pieces, repetitions in halves, the side to move, and the plies since a capture."""
    return [_bits(planes * 64), _bytes(1, 64, divisor=2), _bits(1, 64), clock]


def chess(game: Game, shape: Shape) -> list[Run]:
    return [*_chessboard(13, _bytes(1, 64, divisor=101)), _bits(4, 64)]


def antichess(game: Game, shape: Shape) -> list[Run]:
    return _chessboard(13, _floats(1, 64))


def crazyhouse(game: Game, shape: Shape) -> list[Run]:
    """It ends with the castling rights, and pockets that show at most 16 pieces."""
    return [*_chessboard(21, _floats(1, 64)), _bits(4, 64), _bytes(10, 64, divisor=16)]


def shogi(game: Game, shape: Shape) -> list[Run]:
    """Pieces, repetitions in halves, the side to move, and pockets."""
    return [_bits(29 * 81), _bytes(1, 81, divisor=2), _bits(1, 81), _bytes(14, 81, divisor=16)]


def dark_chess(game: Game, shape: Shape) -> list[Run]:
    """One-hot, but for the clock that ends the public part."""
    squares = game.get_parameters()["board_size"] ** 2
    return [_bits(13 * squares + 5), _floats(1), _bits(14 * squares + 4)]


def kriegspiel(game: Game, shape: Shape) -> list[Run]:
    """One-hot, but for the clock."""
    return [_bits(5), _floats(1), _bits(shape[0] - 6)]


def go(game: Game, shape: Shape) -> list[Run]:
    """Stones and empty points, then the side to move."""
    points = shape[1] * shape[2]
    return [_bits(3 * points), _bits(1, points)]


def cursor_go(game: Game, shape: Shape) -> list[Run]:
    """Stones and the cursor, the side to move, and the share of cursor moves used."""
    points = shape[1] * shape[2]
    return [_bits(4 * points), _bits(1, points), _floats(1, points)]


def phantom_go(game: Game, shape: Shape) -> list[Run]:
    """Two counts of stones, which can pass 255, and then as in go."""
    points = (shape[0] - 2) // 4
    return [_floats(2), _bits(3 * points), _bits(1, points)]


def quoridor(game: Game, shape: Shape) -> list[Run]:
    """One-hot planes, then a plane of each player's walls left, which have no limit."""
    players, cells = game.num_players(), shape[1] * shape[2]
    return [_bits((players + 1) * cells), _floats(players, cells)]


def small_stakes(game: Game, shape: Shape) -> list[Run]:
    """The seat and cards, then what each player has put in."""
    return [_bits(shape[0] - game.num_players()), _bytes(game.num_players())]


def any_stakes(game: Game, shape: Shape) -> list[Run]:
    return [_bits(shape[0] - game.num_players()), _floats(game.num_players())]


def sized_bets(game: Game, shape: Shape) -> list[Run]:
    """The seat, cards and kinds of action, then each action's size in chips."""
    return [_bits(shape[0] - game.max_game_length()), _floats(game.max_game_length())]


def liars_poker(game: Game, shape: Shape) -> list[Run]:
    """The seat, the hand as digits, then bids and challenges."""
    players, digits = game.num_players(), game.get_parameters()["hand_length"]
    return [_bits(players), _bytes(digits), _bits(shape[0] - players - digits)]


def maedn(game: Game, shape: Shape) -> list[Run]:
    """One-hot fields, the counts of pieces not yet in play, then the turn and the die."""
    return [_bits(shape[0] - 14), _bytes(4), _bits(10)]


def mancala(game: Game, shape: Shape) -> list[Run]:
    """Pits and the player to move, then the move number, which has no limit."""
    return [_bytes(15), _floats(1)]


def oware(game: Game, shape: Shape) -> list[Run]:
    """Each house and score, as a share of all the seeds."""
    params = game.get_parameters()
    seeds = 2 * params["num_houses_per_player"] * params["num_seeds_per_house"]
    return [_bytes(shape[0], divisor=seeds)] if 0 < seeds < 256 else floats(game, shape)


def yacht(game: Game, shape: Shape) -> list[Run]:
    """The dice that show each face, flags, then each player's score as a fraction."""
    params, players = game.get_parameters(), game.num_players()
    if params["num_dice"] > 255:
        return floats(game, shape)
    faces = params["dice_sides"]
    return [_bytes(faces), _bits(shape[0] - faces - players), _floats(players)]


def stones_and_gems(game: Game, shape: Shape) -> list[Run]:
    """One-hot, unless cells show the ids of objects."""
    return (floats if game.get_parameters()["obs_show_ids"] else bits)(game, shape)


def ant_foraging(game: Game, shape: Shape) -> list[Run]:
    """One-hot planes, then two of pheromone."""
    cells = shape[1] * shape[2]
    return [_bits((shape[0] - 2) * cells), _floats(2 * cells)]


def road_sections(game: Game, shape: Shape) -> list[Run]:
    return (small_integers if game.num_distinct_actions() <= 256 else floats)(game, shape)
