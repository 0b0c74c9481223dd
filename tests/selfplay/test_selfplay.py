import pyspiel
import pytest
from open_spiel.python.algorithms import expected_game_score, exploitability
from open_spiel.python.policy import UniformRandomPolicy
from training import SMALL, TINY, assert_same_checkpoint, interrupt_at, logged_steps, stored, torch

import open_spiel_vec as osv
from open_spiel_vec import selfplay
from open_spiel_vec.cli import main


@pytest.fixture(scope="module")
def kuhn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kuhn")
    main(["train", "kuhn_poker", "--steps=2e6", "--seed=1", f"--out={folder}"])
    return folder


def test_kuhn_poker_is_learned_by_openspiels_own_measure(kuhn):
    policy = selfplay.load_policy(kuhn)
    theirs = exploitability.exploitability(pyspiel.load_game("kuhn_poker"), policy)
    # The docs give the range of three seeds, of which this is one.
    assert theirs < 0.016 and selfplay.exploitability(kuhn) == pytest.approx(theirs, abs=1e-6)
    assert (kuhn / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_match_results_agree_with_the_exact_expectation(kuhn):
    policy = selfplay.load_policy(kuhn)
    for result in selfplay.evaluate(kuhn, episodes=20_000):
        seats = [UniformRandomPolicy(policy.game)] * 2
        seats[result.seat] = policy
        exact = expected_game_score.policy_value(policy.game.new_initial_state(), seats)
        mean, low, high = result.mean_return
        assert result.episodes == 20_000 and abs(mean - exact[result.seat]) < high - low < 0.05
        assert result.win.mean + result.draw.mean + result.loss.mean == pytest.approx(1)


def test_eval_plays_each_kind_of_opponent(kuhn, capsys):
    for opponent in ("random", "mcts", kuhn):
        main(["eval", str(kuhn), f"--opponent={opponent}", "--episodes=20"])
        printed = capsys.readouterr().out
        assert "exploitability: 0." in printed and "| 1    | 20 " in printed


@pytest.mark.parametrize(
    "game", ["chess", "go(board_size=5)", "kuhn_poker(players=3)", "goofspiel", "hanabi", "catch"]
)
@pytest.mark.usefixtures("quick")
def test_each_kind_of_game_trains_and_resumes(game, tmp_path):
    selfplay.train(game, tmp_path, steps=128, max_episode_steps=14, **TINY)
    before = stored(tmp_path)
    selfplay.train(game, tmp_path, steps=256, resume=True, show_progress=False)
    assert logged_steps(tmp_path) == [64, 128, 192, 256]
    assert stored(tmp_path)["adam0"]["step"] > before["adam0"]["step"] > 0
    assert selfplay.evaluate(tmp_path, episodes=3, max_episode_steps=20)[0].episodes == 3


@pytest.mark.usefixtures("quick")
def test_a_seed_repeats_a_run(tmp_path):
    def weights(name, seed):
        selfplay.train("kuhn_poker", tmp_path / name, steps=256, seed=seed, **TINY)
        return stored(tmp_path / name)["policy"]["actor.0.weight"]

    assert torch.equal(weights("a", 1), weights("b", 1))
    assert not torch.equal(weights("c", 1), weights("d", 2))


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("leduc_poker", "mlp"),
        ("leduc_poker", "table"),
        ("go(board_size=5)", "conv"),
        ("goofspiel", "mlp"),
        ("negotiation", "mlp"),
        ("hanabi", "residual"),
    ],
)
@pytest.mark.usefixtures("quick")
def test_a_run_that_was_stopped_ends_with_the_same_weights(game, network, tmp_path):
    options = {"steps": 64 * 6, "seed": 3, "network": network}
    options |= SMALL if network == "table" else TINY
    selfplay.train(game, tmp_path / "whole", **options)
    options["on_update"] = interrupt_at(64 * 2, 64 * 4)
    for resume in (False, True):
        with pytest.raises(KeyboardInterrupt):
            selfplay.train(game, tmp_path / "stopped", resume=resume, **options)
    assert selfplay.train(game, tmp_path / "stopped", resume=True, **options) == 64 * 2
    assert_same_checkpoint(tmp_path / "whole", tmp_path / "stopped")


@pytest.mark.usefixtures("quick")
def test_a_run_resumes_and_plays_under_another_spelling(tmp_path):
    selfplay.train("hex(board_size=3)", tmp_path, steps=64, **TINY)
    spelling = "hex(num_rows=3,num_cols=3)"
    assert selfplay.train(spelling, tmp_path, steps=128, resume=True, show_progress=False) == 64
    assert selfplay.evaluate(tmp_path, game=spelling, episodes=4)[0].episodes == 4


def test_a_run_is_never_overwritten_or_misread(kuhn, tmp_path):
    whole = (kuhn / "checkpoint.safetensors").read_bytes()
    for game, options, words in [
        ("kuhn_poker", {}, "--resume"),
        ("leduc_poker", {"resume": True}, "another game"),
        ("kuhn_poker", {"resume": True, "width": 3}, "width=128"),
    ]:
        with pytest.raises(selfplay.CheckpointError, match=words):
            selfplay.train(game, kuhn, **options)
    assert (kuhn / "checkpoint.safetensors").read_bytes() == whole
    with pytest.raises(selfplay.CheckpointError, match="no run"):
        selfplay.load_policy(tmp_path)
    with pytest.raises(osv.UsageError, match="device"):
        selfplay.train("kuhn_poker", tmp_path, device="abacus")
    for data, words in [
        (whole[:-9], "damaged"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "checksum"),
        (b"", "damaged"),
        (whole.replace(b'"format_version":"4"', b'"format_version":"9"'), "upgrade"),
    ]:
        (tmp_path / "checkpoint.safetensors").write_bytes(data)
        with pytest.raises(selfplay.CheckpointError, match=words):
            selfplay.load_policy(tmp_path)
