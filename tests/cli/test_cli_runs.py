"""`rate` and `export`, on new runs and on stored ones."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import ROOT, run

from open_spiel_vec import selfplay
from open_spiel_vec.cli import main

pytest.importorskip("torch").set_num_threads(1)
STORED = sorted((ROOT / "tests/data").glob("run-v*"))


def first_column(printed):
    return [line.split("|")[1].strip() for line in printed.split("\n\n")[1].splitlines()[2:]]


def test_one_run_is_rated_over_time(tmp_path, capsys):
    sizes = ["--num_envs=8", "--batch_steps=64", "--width=8", "--keep_every=64", "--steps=1280"]
    main(["train", "kuhn_poker", f"--out={tmp_path}", "--opponent=past", *sizes])
    main(["rate", str(tmp_path), "--episodes=5"])
    names = first_column(capsys.readouterr().out)
    assert len(names) == 13 and [*names[:2], names[-1]] == ["random", "64 steps", "1,280 steps"]
    assert (tmp_path / "ratings.png").read_bytes().startswith(b"\x89PNG")


def test_a_released_run_is_rated_alone_and_among_others(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED[0], name := "my $\\x$ run")
    main(["rate", name])
    assert "no earlier selves" in capsys.readouterr().out
    main(["rate", name, "random", "mcts", "--episodes=5"])
    assert first_column(capsys.readouterr().out) == [name, "random", "mcts"]
    assert (tmp_path / "ratings.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rate random random --game=go", "twice"),
        ("rate random --game=go", "holds no run"),
        ("rate random mcts --game=go --picture=x.txt", "--picture"),
        ("export nowhere", "holds no run"),
        ("export nowhere --out=checkpoint.safetensors", ".pt2"),
    ],
)
def test_mistakes_are_named(words, message, capsys):
    with pytest.raises(SystemExit):
        main(words.split())
    assert message in capsys.readouterr().err


def test_rate_takes_a_folder_of_runs_and_gives_each_payoff_an_interval(tmp_path, capsys):
    for place in ("a", "more/b", "a/past/000000000001"):
        shutil.copytree(STORED[0], tmp_path / place)
    main(["rate", str(tmp_path), "--episodes=5"])
    assert first_column(text := capsys.readouterr().out) == [
        f"{tmp_path / x}" for x in ("a", "more/b")
    ]
    assert text.split("column")[1].count(" to ") == 4 and (tmp_path / "ratings.png").exists()


def as_batch(view, mask, player):
    return np.array([view], np.float32), np.array([player]), np.array([mask])


def test_exported_runs_give_their_policies_with_torch_alone(tmp_path):
    cases, expected, rng = {}, [], np.random.default_rng(0)
    for folder in STORED:
        main(["export", str(folder), f"--out={(path := tmp_path / f'{folder.name}.pt2')}"])
        policy, rows = selfplay.load_policy(folder), []
        state = policy.game.new_initial_state()
        while len(rows) < 5:
            if (player := state.current_player()) >= 0:
                view = getattr(state, f"{policy.observation_type}_tensor")(player)
                rows.append((view, list(map(bool, state.legal_actions_mask())), player))
                shares = policy.action_probabilities(state)
                if policy.run.looks_ahead:  # Its network's policy only imitates its play.
                    shares = dict(enumerate(policy.weigh(*as_batch(*rows[-1]))[0]))
                expected += [shares.get(a, 0) for a in range(len(rows[0][1]))]
            state.apply_action(rng.choice(state.legal_actions()))
            state = policy.game.new_initial_state() if state.is_terminal() else state
        cases[str(path)] = [rows[:1], rows[1:]]
    source = f"""
import json, sys
sys.modules.update(open_spiel_vec=None, pyspiel=None)
import torch
shares = []
for path, batches in {cases!r}.items():
    network = torch.export.load(path).module()
    for rows in batches:
        probabilities, values = network(*map(torch.tensor, zip(*rows)))
        assert values.shape == (len(rows),)
        shares += probabilities.flatten().tolist()
    inputs = (torch.tensor(column).to("meta") for column in zip(*rows))
    assert all(each.is_meta for each in network.to("meta")(*inputs))
print(json.dumps(shares))
"""
    (script := tmp_path / "load.py").write_text(source)
    assert json.loads(run([sys.executable, script]).stdout) == pytest.approx(expected, abs=1e-5)


def test_rate_prints_json_and_takes_flags_among_the_players(tmp_path, capsys):
    picture = tmp_path / "new/ratings.svg"
    main(["rate", "random", "--json", "mcts", "--game=nim", "--episodes=4", f"--picture={picture}"])
    result = json.loads(capsys.readouterr().out)
    assert result["names"] == ["random", "mcts"] and result["elo"]["mcts"]["mean"] > 0
    assert np.shape(result["payoffs"]) == (2, 2) and b"<svg" in picture.read_bytes()
