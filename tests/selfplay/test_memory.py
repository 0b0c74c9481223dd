"""Networks with memory: in PPO, in matches and leagues, as a Policy, and exported."""

import numpy as np
import pyspiel
import pytest
from helpers import needs_build
from open_spiel.python.algorithms import exploitability
from own_games import needs_numba, run_file
from training import SMALL, assert_same_checkpoint, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec._networks.recurrent import Recurrent
from open_spiel_vec.adapters._versus import Versus
from open_spiel_vec.cli import main

pytestmark = pytest.mark.usefixtures("quick")
TINY = SMALL | {"network": "recurrent", "width": 8, "epochs": 1}
SIGNS = """
import numpy as np
from open_spiel_vec import rules

SEATS = %d

@rules.game(
    "signs_%d", players=SEATS, actions=4, tensor_shape=(8,), max_moves=4 * SEATS, utility=(0, 1),
    chance_outcomes=4**SEATS, hidden_information=True,
)
class Signs:
    position = np.dtype([("deal", "i1"), ("moves", "i1"), ("right", "i1", (SEATS,))])

    def reset(self):
        self.deal = -1

    def turn(self, legal):
        if self.deal < 0:
            return rules.CHANCE
        legal[:] = True
        return self.moves %% SEATS if self.moves < 4 * SEATS else rules.TERMINAL

    def chance(self, out):
        out[:] = 1 / 4**SEATS

    def apply(self, action):
        if self.deal < 0:
            self.deal = action
        else:
            seat = self.moves %% SEATS
            self.right[seat] = action == (self.deal >> 2 * seat) %% 4
            self.moves += 1

    def returns(self, out):
        if self.moves == 4 * SEATS:
            out[:] = self.right

    def observe(self, player, out):
        if self.deal >= 0 and self.moves < 4 * SEATS:
            out[self.moves // SEATS] = 1
            if self.moves < SEATS:
                out[4 + (self.deal >> 2 * player) %% 4] = 1
"""


def signs(folder, seats):
    """A seat sees its sign at its first move, and must name it at its fourth."""
    (path := folder / "signs.py").write_text(SIGNS % (seats, seats))
    run_file(path)
    return f"signs_{seats}"


class Counter(selfplay.Network):
    """Its memory counts its seat's decisions, and that count picks its action."""

    memory_size = 1

    def __init__(self, spec):
        super().__init__()
        self.values = torch.nn.Parameter(torch.zeros(spec.num_players))
        self.actions = spec.num_actions

    def forward(self, info_state, players, memory):
        places = (torch.arange(self.actions) - 2 * memory) % self.actions
        return -100 * places, self.values + 0 * memory, memory + 1


def counted(count, legal, actions):
    return min(legal, key=lambda action: (action - 2 * count) % actions)


def assert_counts(state, seats, skipped=0):
    """Every move of those seats, after the first few of the game, is the Counter's."""
    game, counts = state.get_game(), [0] * state.num_players()
    walker = game.new_initial_state()
    for at, move in enumerate(state.full_history()):
        if move.player in seats and at >= skipped:
            legal = walker.legal_actions()
            assert move.action == counted(counts[move.player], legal, game.num_distinct_actions())
        counts[move.player] += move.player >= 0
        walker.apply_action(move.action)
    return sum(counts[seat] for seat in seats)


@pytest.fixture
def counter(tmp_path):
    selfplay.train("connect_four", tmp_path / "counter", network=Counter, steps=8, **SMALL)
    return tmp_path / "counter"


@needs_numba
@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seats", [1, 2])
def test_it_names_a_sign_that_it_saw_three_moves_ago(seats, tmp_path):
    game, scores = signs(tmp_path, seats), {}
    for name in "recurrent", "mlp":
        steps = 200_000 * seats if name == "recurrent" else 20_000
        selfplay.train(
            game, tmp_path / name, network=name, width=32, steps=steps, show_progress=False
        )
        scores[name] = [x.mean_return.mean for x in selfplay.evaluate(tmp_path / name)]
    assert min(scores["recurrent"]) >= 0.9 and scores["mlp"] == pytest.approx([0.25] * seats, 0.3)


@pytest.mark.parametrize("game", ["connect_four", "goofspiel(num_cards=4)", "chess"])
def test_learning_unrolls_what_was_played(game, tmp_path):
    """With no step taken, each row must get the probability and the memory that it had in play."""
    lengths = []

    class Checked(selfplay.PPO):
        def loss(self, minibatch):
            views = minibatch.info_state.requires_grad_()
            seen = views, minibatch.players, minibatch.memory
            values = self.network(*seen)[1].gather(1, minibatch.players[:, None])[:, 0]
            torch.testing.assert_close(minibatch.values, values, atol=1e-6, rtol=1e-4)
            assert minibatch.log_ratio.abs().max() < 1e-5
            lengths.append(len(counts := minibatch._positions.past[1]))
            # A value depends on each view of its own sequence, and on no other.
            (slopes,) = torch.autograd.grad(minibatch.values[-counts[-1]], views, retain_graph=True)
            assert slopes[0].any() and slopes.any(dim=1).sum() == len(counts)
            return super().loss(minibatch)

    options = TINY | {"learning_rate": 0, "max_episode_steps": 11, "steps": 192, "width": 32}
    selfplay.train(game, tmp_path, algorithm=Checked, **options)
    assert max(lengths) >= 3


@pytest.mark.parametrize("opponent", ["self", "past", "frozen"])
def test_a_stopped_run_ends_with_the_same_weights(opponent, counter, tmp_path):
    options = TINY | {"steps": 384, "opponent": counter if opponent == "frozen" else opponent}
    selfplay.train("connect_four", tmp_path / "whole", **options)
    selfplay.train("connect_four", tmp_path / "cut", on_update=lambda x: x.steps == 256, **options)
    assert stored(tmp_path / "cut")["memory"]["seats"].any()
    assert opponent == "self" or stored(tmp_path / "cut")["league"]["memory"].any()
    selfplay.train(out=tmp_path / "cut", resume=True)
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "cut")


def test_a_frozen_rival_remembers_each_episode_alone(counter, tmp_path, monkeypatch):
    states, deal = [], "open_spiel_vec.selfplay._ppo.league.League.score"

    def note(league):
        states.extend(zip(league._env.get_states(), 1 - league.seats, strict=True))

    monkeypatch.setattr(deal, note)
    selfplay.train("connect_four", tmp_path / "run", opponent=counter, steps=512, **TINY)
    assert sum(assert_counts(state, [seat]) for state, seat in states) > 100


@pytest.mark.parametrize("opening", [[], [3, 3, 4]])
def test_in_a_match_each_seat_remembers_its_own_episode(opening, counter, tmp_path):
    from open_spiel_vec import _judging

    player, game = _judging.resolve(counter), pyspiel.load_game("connect_four")
    arena, start = (
        _judging.Arena(None, [player], save=tmp_path / "a.jsonl"),
        game.new_initial_state(),
    )
    for action in opening:
        start.apply_action(action)
    arena.openings, records = [start] * bool(opening), []
    arena.save = records.extend
    arena.play(player, _judging.resolve("random"), 6, 0)
    assert len(records) == 12
    for each in records:
        assert assert_counts(each.state, [1 - each.players.index("random")], len(opening)) >= 3


def test_a_bot_plays_by_its_memory_and_without_a_search(counter):
    bot, state = selfplay.load_bot(counter), pyspiel.load_game("connect_four").new_initial_state()
    for _ in range(6):
        state.apply_action(bot.step(state))
    assert assert_counts(state, [0, 1]) == 6


def test_an_adapters_opponent_remembers(counter):
    game, rng = Versus("connect_four", 4, counter, 0, False, None, {}), np.random.default_rng(0)
    for _ in range(2):
        game.reset()
        for _ in range(3):
            game.step(rng.integers(7, size=4))
        assert [assert_counts(state, [1]) for state in game.env.get_states()] == [3] * 4
    game.close()


@pytest.mark.parametrize(
    "game", ["goofspiel(num_cards=4)", pytest.param("phantom_ttt", marks=pytest.mark.long)]
)
def test_a_policy_rebuilds_the_memory_that_an_export_carries_along(game, tmp_path):
    selfplay.train(game, tmp_path, steps=256, learning_rate=0.05, **TINY)
    main(["export", str(tmp_path)])
    policy, rng = selfplay.load_policy(tmp_path), np.random.default_rng(0)
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    with osv.make(game, seed=0) as env:
        batch, memory, gap = env.reset(), torch.ones(2, 8), 0
        for _ in range(20):
            turn, (state,) = selfplay.decisions(batch), env.get_states()
            memory[turn.players[turn.is_first]] = 0
            inputs = [torch.tensor(x) for x in (turn.info_state, turn.legal_mask, turn.players)]
            forgetful = exported(*inputs, 0 * memory[turn.players])[0]
            shares, _, memory[turn.players] = exported(*inputs, memory[turn.players])
            gap = max(gap, (shares - forgetful).abs().max())
            for seat, row in zip(turn.players.tolist(), shares.tolist(), strict=True):
                wanted = {action: row[action] for action in state.legal_actions(seat)}
                assert policy.action_probabilities(state, seat) == pytest.approx(wanted, abs=1e-6)
            batch = env.step(batch.sample_actions(rng))
    assert gap > 1e-4


def test_the_exact_judge_agrees_with_openspiel_or_refuses(counter, tmp_path):
    selfplay.train("kuhn_poker", tmp_path, steps=256, observation_type="observation", **TINY)
    policy = selfplay.load_policy(tmp_path)
    wanted = exploitability.exploitability(policy.game, policy)
    assert selfplay.exploitability(tmp_path) == pytest.approx(wanted, abs=1e-9)
    selfplay.train("tic_tac_toe", tmp_path / "large", steps=8, **TINY)
    with pytest.raises(osv.UnsupportedGameError, match="memory"):
        selfplay.exploitability(tmp_path / "large")

    class Remembering:
        def probabilities(self, decisions):
            return decisions.legal_mask * (1 + decisions.is_first[:, None])

    with pytest.raises(osv.UnsupportedGameError, match="is_first"):
        selfplay.exploitability(Remembering(), game="kuhn_poker")


@needs_build
def test_what_cannot_serve_memory_says_so(counter, tmp_path):
    class Forgetful(Recurrent):
        def forward(self, info_state, players):
            return super().forward(info_state, players, torch.zeros(len(players), 128))[:2]

    def train(**options):
        selfplay.train("connect_four", tmp_path / "run", steps=8, **options)

    for call in [
        lambda: train(network="recurrent", algorithm="alphazero"),
        lambda: train(network="recurrent", merge_positions=True),
        lambda: train(network=Forgetful),
        lambda: selfplay.load_evaluator(counter),
        lambda: selfplay.load_bot(counter, simulations=8),
        lambda: selfplay.evaluate(counter, search=True, episodes=1),
    ]:
        with pytest.raises(osv.UsageError, match="memory_size"):
            call()
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("autoreset", ["same_step", "next_step"])
@pytest.mark.parametrize("game", ["leduc_poker(players=3)", "goofspiel(num_cards=3)", "dark_hex"])
def test_is_first_marks_a_seat_that_pyspiels_history_lacks(game, autoreset):
    with osv.make(game, 5, seed=0, autoreset=autoreset, max_episode_steps=9) as env:
        batch, rng = env.reset(), np.random.default_rng(0)
        for step in range(40):
            turn, states = selfplay.decisions(batch), env.get_states()
            wanted = [
                all(move.player != seat for move in states[env_id].full_history())
                for env_id, seat in zip(turn.env_ids, turn.players, strict=True)
            ]
            assert turn.is_first.tolist() == wanted == selfplay.decisions(batch).is_first.tolist()
            batch = env.reset() if step == 21 else env.step(batch.sample_actions(rng))
