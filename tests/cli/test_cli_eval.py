import json

import pyspiel
import pytest
from open_spiel.python.algorithms import expected_game_score
from open_spiel.python.policy import UniformRandomPolicy
from training import TINY

from open_spiel_vec import selfplay
from open_spiel_vec.cli import main

pytestmark = pytest.mark.usefixtures("quick")


def trained(game, folder):
    selfplay.train(game, folder, steps=64, **TINY)
    return selfplay.load_policy(folder)


def test_a_run_meets_itself_on_equal_terms(tmp_path, capsys):
    policy = trained("kuhn_poker", tmp_path)
    exact = expected_game_score.policy_value(policy.game.new_initial_state(), [policy] * 2)
    for seat in selfplay.evaluate(tmp_path, tmp_path, episodes=4000):
        mean, low, high = seat.mean_return
        assert abs(mean - exact[seat.seat]) < high - low
    for flags, manner in (
        ([], "samples from its policy"),
        (["--nogreedy"], "samples from its policy"),
        (["--greedy=false"], "samples from its policy"),
        (["--greedy"], "plays its likeliest action"),
    ):
        main(["eval", str(tmp_path), f"--opponent={tmp_path}", "--episodes=2", *flags])
        assert f"This run {manner}. The other run samples" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["catch(rows=3,columns=3)", "tiny_hanabi"])
def test_with_nobody_to_beat_it_shows_random_play_and_no_wins(name, tmp_path, capsys):
    trained(name, tmp_path)
    main(["eval", str(tmp_path), "--episodes=4000"])
    lines = capsys.readouterr().out.splitlines()
    table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "|" in line]
    assert table[0] == ["player", "seat", "episodes", "mean return"]
    game = pyspiel.load_game(name)
    uniform = [UniformRandomPolicy(game)] * game.num_players()
    exact = expected_game_score.policy_value(game.new_initial_state(), uniform)[-1]
    mean, low, _, high = table[-1][-1].replace("(", "").strip(")").split()
    assert table[-1][0] == "random" and abs(float(mean) - exact) < float(high) - float(low)


def test_a_run_is_judged_in_a_variant_that_has_its_sizes(tmp_path, capsys):
    policy = trained("kuhn_poker", tmp_path)
    game = pyspiel.load_game(variant := "misere(game=kuhn_poker())")
    main(["eval", str(tmp_path), f"--game={variant}", "--episodes=4000", "--json"])
    found, seated = json.loads(capsys.readouterr().out), [policy, UniformRandomPolicy(game)]
    exact = expected_game_score.policy_value(game.new_initial_state(), seated)[0]
    assert found["seats"][0]["mean_return"]["mean"] == pytest.approx(exact, abs=0.07)
    assert found["exploitability"] == selfplay.exploitability(policy, game=variant)
    assert str(policy.game) == "kuhn_poker()"
