"""The hanabi kernel beside pyspiel, steered into each ending and each rule for tokens."""

import pickle
import re
from typing import NamedTuple

import numpy as np
import pyspiel
import pytest
from exactness import compare, played_by
from helpers import NEXT_ENGINE, as_bytes, followed, needs_build, run_of

import open_spiel_vec as osv

pytestmark = [needs_build, pytest.mark.sanitized]
ENDINGS = {"perfect", "out of lives", "out of cards"}
TOKEN_RULES = {"no tokens", "full tokens", "colour wins a token", "colour wins no token"}


class Table(NamedTuple):
    """All that a state's text gives away. Ranks count from 1."""

    lives: int
    tokens: int
    piles: dict[str, int]
    hand: list[tuple[str, int]]

    @classmethod
    def of(cls, state):
        lives, tokens, piles, hands = str(state).split("\n", 3)
        own = hands.partition("Cur player")[2].partition("--")[0]
        return cls(
            int(lives.split()[-1]),
            int(tokens.split()[-1]),
            {pile[0]: int(pile[1]) for pile in piles.split()[1:]},
            [(colour, int(rank)) for colour, rank in re.findall(r"(\w)(\d) \|\|", own)],
        )


class Cheat:
    """Looks at its own cards, blunders now and then, and notes which rules came into play."""

    def __init__(self, blunders):
        self.blunders = blunders
        self.reached = set()

    def __call__(self, state, rng):
        table, legal = Table.of(state), state.legal_actions()
        action = legal[rng.integers(len(legal))]
        if rng.random() >= self.blunders:
            action = self.best(table, legal, rng)
        self.note(state, table, state.child(action))
        return action

    def best(self, table, legal, rng):
        size = len(table.hand)
        needs = [rank - table.piles[colour] for colour, rank in table.hand]
        hints = [action for action in legal if action >= 2 * size]
        if 1 in needs:
            return size + needs.index(1)
        if 0 in legal and min(needs) < 1:
            return needs.index(min(needs))
        if hints:
            return hints[rng.integers(len(hints))]
        ranks = [rank for _, rank in table.hand]
        return legal[ranks.index(min(ranks))]

    def note(self, state, before, child):
        game, after = state.get_game(), Table.of(child)
        ranks = game.max_utility() / len(before.piles)
        finished = any(before.piles[colour] < top == ranks for colour, top in after.piles.items())
        perfect = child.returns()[0] == game.max_utility()
        happened = {
            "perfect": perfect,
            "out of lives": not after.lives and child.rewards()[0] < 0,
            "out of cards": child.is_terminal() and after.lives and not perfect,
            "no tokens": not before.tokens,
            "full tokens": 0 not in state.legal_actions(),
            "colour wins a token": finished and after.tokens > before.tokens,
            "colour wins no token": finished and after.tokens == before.tokens,
        }
        self.reached |= {name for name, did in happened.items() if did}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("players", [2, 3, 4, 5])
def test_every_ending_matches(players, packed):
    game, reached = f"hanabi(players={players})", set()
    for blunders, plies in [(0, 400), (0.2, 300), (0.6, 300)]:
        cheat = Cheat(blunders)
        compare(game, plies, num_envs=4, choose=cheat, packed=packed)
        reached |= cheat.reached
    assert reached >= ENDINGS | {"no tokens", "full tokens", "colour wins a token"}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("colors=3,ranks=3,hand_size=2,max_information_tokens=2", TOKEN_RULES),
        ("colors=1,hand_size=1,max_life_tokens=1", {"out of lives", "out of cards"}),
        ("ranks=1,players=3,hand_size=2", {"perfect", "colour wins no token"}),
        ("ranks=2,colors=4,players=4,hand_size=3", {"perfect"}),
        ("colors=1", {"out of cards"}),  # The opening deal takes the whole deck.
        ("colors=1,ranks=1,hand_size=1", {"perfect"}),
        ("players=5,hand_size=8", {"out of cards"}),
        ("max_information_tokens=0", {"no tokens", "full tokens", "out of lives"}),
        ("max_information_tokens=64,max_life_tokens=130", {"full tokens"}),
        ("seed=3,random_start_player=false,observation_type=card_knowledge", {"no tokens"}),
    ],
)
def test_parameters_match(parameters, expected, packed):
    cheat = Cheat(blunders=0.3)
    compare(f"hanabi({parameters})", 300, num_envs=4, choose=cheat, packed=packed)
    assert cheat.reached >= expected


@pytest.mark.parametrize("players", [2, 5])
def test_random_play_is_the_bridges(players):
    options = {"seed": 0, "players": "all", "backend": "inline"}
    kernel, bridge = (
        osv.make(f"hanabi(players={players})", 32, engine=name, **options)
        for name in ("kernel", NEXT_ENGINE)
    )
    assert run_of(kernel) == run_of(bridge)


def test_starts_from_every_position_of_a_game():
    game, rng, cheat = "hanabi(players=3)", np.random.default_rng(0), Cheat(blunders=0)
    state, starts = pyspiel.load_game(game).new_initial_state(), []
    while not state.is_terminal():
        starts.append(state)
        is_dealing = state.is_chance_node()
        state = state.child(rng.choice(state.legal_actions()) if is_dealing else cheat(state, rng))
    env, oracle = followed(game, len(starts), engine="kernel", players="all", seed=0)
    batch = oracle.reset(states=starts)
    assert set(played_by(env)) == {"kernel"}
    for _ in range(4):
        batch = oracle.step(batch.sample_actions(rng))


@pytest.mark.parametrize("pickled", [False, True])
def test_a_snapshot_plays_on_in_another_pool(pickled):
    env, other = (osv.make("hanabi", 16, engine="kernel", seed=seed) for seed in (0, 1))
    run_of(env, steps=9)
    snapshot = env.snapshot()
    batch = other.restore(pickle.loads(pickle.dumps(snapshot)) if pickled else snapshot)
    assert set(played_by(other)) == {"kernel"}
    for seed in range(20):
        actions = batch.sample_actions(seed)
        batch = other.step(actions)
        assert as_bytes(batch) == as_bytes(env.step(actions))


@pytest.mark.parametrize(
    "parameters",
    [
        "observation_type=minimal",
        "observation_type=seer",
        "random_start_player=true",
        "hand_size=9",
    ],
)
def test_other_parameters_go_to_the_bridge(parameters):
    assert osv.make(f"hanabi({parameters})").engine == NEXT_ENGINE
