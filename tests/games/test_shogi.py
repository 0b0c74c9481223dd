"""The shogi kernel beside pyspiel, steered into each ending and past the mate by a dropped pawn."""

import pyspiel
import pytest
from exactness import compare
from helpers import needs_build

pytestmark = [needs_build, pytest.mark.sanitized]
FIRST_DROP = 2 * 81 * 81
# Each ends with a check, and with the four moves that bring it back.
PERPETUAL_CHECKS = [
    """6g6f 8c8d 5i4h 8b3b 4h5i 4a4b 4i5h 9a9b 8g8f 3c3d 2h1h 5a6b 8f8e 6b5b 9g9f 2a3c 1h2h 2c2d
    7i7h 1a1b 1i1h 5b6b 8h9g 6b7b 9g7i 7b6b 5i6h 6b7b 8e8d 3d3e 8d8c+ 7b8c 1g1f 8c8b 1h1g 8b8c 5h6g
    8c8d 2h1h 8d9d 1h2h 9d8e 5g5f 8e7e 6f6e 5c5d 6g7f 7e8d 7f8f 8d7d 9f9e 5d5e 9i9f 6a5a 7g7f 5a4a
    9e9d 9c9d 8f9e 7d6e 9e8d 4c4d 8d8e 6e5f 8e7e 5f4g 7i9g 4a5a 3i4h 4g5f 4h5g 5f4g 5g4h""",
    """3i4h 5a6b 5i6h 3c3d 6h7h 4c4d 7h6h 1a1b 6h7h 8c8d 7h6h 6a5b 6h5h 6b5a 6i5i 3a3b 5h6h 9c9d
    6h6i 8d8e 6i7h 2b3a 5g5f 9d9e 1g1f 2a3c 4h5g 9a9b 1i1h 8e8f 7h6h 8f8g+ 4g4f 8g7g 6h7g 8b8g+
    7g6f 8g9f 6f7g 9f8g""",
]
# After these, only the rule against mating with it forbids the drop.
PAWN_MATES = {
    "P*8h": "4i4h 6c6d 2g2f 5a6b 7g7f 6b6c 8h3c+ 6c5d 3c3d 5d6e 4g4f 6e7f 7i6h 2c2d 6h7g 7f8g",
    "P*8b": """6g6f 8b4b 5i5h 4b5b 5h6g 6c6d 6g7f 5b7b 7f8f 6d6e 8f8e 8c8d 8e9e 8d8e 9e8e 3a4b 7i6h
    6e6f 8e8d 7a8b 8h7i 7c7d 5g5f 5a5b 3i3h 8b7c 8d8c""",
}


def following(moves):
    def choose(state, rng):
        at = state.move_number()
        return state.parse_move_to_action(moves[at]) if at < len(moves) else None

    return choose


class Invader:
    """Marches the kings of some players into the other's camp, and has them take pieces."""

    def __init__(self, players):
        self.players, self.states = players, {}

    def __call__(self, state, rng):
        self.states[id(state)], player = state, state.current_player()
        planes = state.observation_tensor(0)
        king, is_empty = planes.index(1, 81 * (1 - player)) % 81, planes[28 * 81 : 29 * 81]

        def appeal(action):
            origin, target = divmod(action // 2, 81)
            takes = action < FIRST_DROP and not is_empty[target]
            if player not in self.players:
                return rng.random() - takes - (origin == king) + (action >= FIRST_DROP)
            advance = (target // 9 - origin // 9) * (1 - 2 * player) * (origin == king)
            return (
                rng.random() + advance + takes * (len(self.players) == 1) - (action >= FIRST_DROP)
            )

        return max(state.legal_actions(), key=appeal)

    def returns_without_mate(self):
        ended = filter(pyspiel.State.is_terminal, self.states.values())
        quiet = (each for each in ended if not each.in_check() and not each.is_repetition_end())
        return {state.returns()[0] for state in quiet}


@pytest.mark.parametrize("packed", [False, True])
def test_random_play_matches(packed):
    assert compare("shogi", 2_000, 2, seed=int(packed), packed=packed)


@pytest.mark.parametrize(("players", "outcome"), [((0,), 1), ((1,), -1), ((0, 1), 0)])
def test_kings_that_enter_the_camp_end_the_game(players, outcome):
    invader = Invader(players)
    compare("shogi", 600, 1, choose=invader)
    assert outcome in invader.returns_without_mate()


@pytest.mark.parametrize(
    ("moves", "outcome"),
    [("5i5h 5a5b 5h5i 5b5a", 0), (PERPETUAL_CHECKS[0], -1), (PERPETUAL_CHECKS[1], 1)],
    ids=["no checks", "player 0 checks", "player 1 checks"],
)
def test_the_fourth_repetition_draws_unless_one_side_kept_checking(moves, outcome):
    moves = moves.split() + moves.split()[-4:] * 2
    assert compare("shogi", len(moves), 1, choose=following(moves), packed=True) == {outcome: 1}


@pytest.mark.parametrize("drop", PAWN_MATES)
def test_a_dropped_pawn_may_not_mate(drop):
    moves, state = PAWN_MATES[drop].split(), pyspiel.load_game("shogi").new_initial_state()
    for move in moves:
        state.apply_action(state.parse_move_to_action(move))
    drops = set(map(state.action_to_string, state.legal_actions()))
    assert drop not in drops and any(each.startswith(drop[:3]) for each in drops)
    compare("shogi", len(moves) + 1, 1, choose=following(moves))
