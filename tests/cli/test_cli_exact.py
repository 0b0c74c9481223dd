import json

import pytest
from open_spiel.python.algorithms import exploitability
from training import TINY

from open_spiel_vec import selfplay
from open_spiel_vec._judging import picture
from open_spiel_vec._judging.exact import plans
from open_spiel_vec._runs import folder
from open_spiel_vec._system import machine, native
from open_spiel_vec.cli import main

compiled = pytest.mark.skipif(not native.bridge(), reason="needs the compiled modules")
pytestmark = pytest.mark.usefixtures("quick")


def theirs(policy):
    return exploitability.nash_conv(policy.game, policy) / 2


@pytest.mark.parametrize("kind", ["information_state", "observation"])
def test_a_run_is_judged_as_its_policy_plays(tmp_path, capsys, kind):
    selfplay.train("kuhn_poker", tmp_path, steps=128, observation_type=kind, **TINY)
    for greedy in (True, None):
        policy = selfplay.load_policy(tmp_path, greedy=greedy)
        assert selfplay.exploitability(policy) == pytest.approx(theirs(policy), abs=1e-6)
    capsys.readouterr()
    main(["eval", str(tmp_path), "--episodes=2", "--greedy", "--json"])
    assert json.loads(capsys.readouterr().out)["exploitability"] == pytest.approx(theirs(policy))


def test_rate_draws_a_runs_exploitability_against_its_steps(tmp_path, capsys, monkeypatch):
    selfplay.train("kuhn_poker", tmp_path, steps=256, keep_every=128, **TINY)
    capsys.readouterr()
    drawn = []
    monkeypatch.setattr(picture.Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    main(["rate", str(tmp_path), "--episodes=2"])
    (curve,) = next(x for x in drawn[0].axes if "exploitability" in x.get_ylabel()).lines
    *earlier, (_, last) = curve.get_xydata()
    assert earlier and last == pytest.approx(theirs(selfplay.load_policy(tmp_path)))
    assert f"{last:.4f}" in capsys.readouterr().out
    for steps, figure in earlier:
        policy = selfplay.load_policy(folder.earlier_self(tmp_path, int(steps)))
        assert figure == pytest.approx(theirs(policy))


@compiled
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("random --game=kuhn_poker", "exploitability: 0.4583"),
        ("random --game=leduc_poker", "add --exploitability"),
        ("random --game=leduc_poker --exploitability", "exploitability: 2.3736"),
        ("random --game=dark_hex", "add --exploitability"),
        ("random --game=dark_hex --exploitability", "only 100 MB is available"),
        ("random --game=connect_four", "it has over 5,000,000 histories"),
        ("random --game=matrix_rps", "its players do not take turns"),
        ("mcts --game=kuhn_poker", "has no probabilities"),
        ("random --game=kuhn_poker --noexploitability", None),
    ],
)
def test_eval_prints_the_figure_or_says_why_not(capsys, monkeypatch, words, said):
    monkeypatch.setattr(plans, "MOST_IN_HASTE", 5000)
    monkeypatch.setattr(machine, "available_memory", lambda: 10**8)
    main(["eval", *words.split(), "--episodes=2"])
    printed = capsys.readouterr().out
    assert said in printed if said else "exploitability" not in printed
    assert "confidence intervals" in printed
