"""Every supported game after a minute of training: the lead over a judge, with the run's return."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts

import open_spiel_vec as osv
from learning._runs import SCALE, Row, chosen, folder_of, remembered, scaled, steps_of
from open_spiel_vec import _judging, _players, selfplay
from open_spiel_vec._judging import estimates
from open_spiel_vec._runs import checkpoint, folder
from open_spiel_vec._spiel import games, traits
from open_spiel_vec.cli._table import format_estimate

MINUTES, SIMULATIONS, MATCH_DEALS, EPISODES, STANDARD_ERRORS = 1, 100, 50, 300, 5


def is_supported(name: str) -> bool:
    try:
        osv.make(name).close()
    except osv.UnsupportedGameError:
        return False
    return True


def train(name: str, run: Path) -> Row:
    """By the command, so that start-up is counted, and one game's crash does not end the survey."""
    resumes, started = folder.holds_run(run), time.perf_counter()
    before = checkpoint.load(run)[0].seconds if resumes else 0
    command = [sys.executable, "-m", "open_spiel_vec", "train", name, f"--out={run}"]
    command += [f"--minutes={MINUTES * SCALE.value}", *["--resume"] * resumes]
    subprocess.run(command, check=True, capture_output=True, text=True)
    added = time.perf_counter() - started - (MINUTES * SCALE.value * 60 - before)
    stored = checkpoint.load(run)[0]
    method = f"{stored.algorithm}, `{stored.preset}`"
    return {"method": method, "steps": steps_of(run), "added seconds": f"{added:.0f}"}


def suits_mcts_bot(game: pyspiel.Game) -> bool:
    is_duel = game.num_players() == 2 and not traits.is_cooperative(game)
    lists_chance = game.get_type().chance_mode != pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    return is_duel and lists_chance and not traits.needs_bluffing(game) and traits.pays_at_end(game)


def mcts_bot(game: pyspiel.Game) -> pyspiel.Bot:
    width = game.max_utility() - game.min_utility()
    if type(game).__module__ == "pyspiel":
        playouts = pyspiel.RandomRolloutEvaluator(1, 0)
        return pyspiel.MCTSBot(game, playouts, width, SIMULATIONS, 1000, True, 0, False)
    luck = np.random.RandomState(0)  # The C++ bot crashes on a game that is written in Python.
    return mcts.MCTSBot(
        game, width, SIMULATIONS, mcts.RandomRolloutEvaluator(1, luck), random_state=luck
    )


def against_mcts_bot(game: pyspiel.Game, run: Path) -> Row:
    bot = mcts_bot(game)
    result = selfplay.evaluate(run, lambda: bot, episodes=scaled(MATCH_DEALS)).pooled
    return verdict("MCTSBot", result.mean_return, result.margin, result.margin.low > 0)


def against_random(game: pyspiel.Game, run: Path) -> Row:
    """The lead is over random play in the run's place, on the same deals."""
    contest = _judging.Contest(run, None, None, EPISODES, None, None, None, seed=0, search=False)
    ours, theirs = contest.play(contest.player), contest.play(_players.Player())
    kept = ~(ours.is_cut | theirs.is_cut).any(axis=0)
    leads = (ours.own - theirs.own).mean(axis=0)[kept]
    width = contest.arena.bounds[1] - contest.arena.bounds[0]
    lead = estimates.mean([estimates.Sample(leads, len(leads))], -width, width)
    is_met = len(leads) > 1 and lead.mean > STANDARD_ERRORS * leads.std(ddof=1) / len(leads) ** 0.5
    return verdict("random", ours.results().pooled.mean_return, lead, is_met)


def verdict(judge: str, own: estimates.Estimate, lead: estimates.Estimate, is_met: bool) -> Row:
    figures = {"return": f"{own.mean:.3g}", "lead": format_estimate(lead, ".3g")}
    return {"judge": judge, **figures, "clear": "yes" if is_met else "no"}


def rows() -> Iterator[Row]:
    for name in filter(is_supported, chosen(games.names())):
        run, game = folder_of(name, minutes=MINUTES * SCALE.value), games.load(name)
        judge = against_mcts_bot if suits_mcts_bot(game) else against_random
        try:
            training = remembered(run, "training", train, name, run)
        except subprocess.CalledProcessError as error:
            print(f"Training {name} failed:\n{error.stderr}", file=sys.stderr)
            training = dict.fromkeys(("method", "steps", "added seconds"), "failed")
            result: Row = dict.fromkeys(("judge", "return", "lead", "clear"), "")
        else:
            result = remembered(run, "survey", judge, game, run)
        print(json.dumps(row := {"game": f"`{name}`", **training, **result}), file=sys.stderr)
        yield row
