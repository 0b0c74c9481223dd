"""Every supported game after a minute, or after a short run if that does: the lead over a judge."""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts

import open_spiel_vec as osv
from learning._runs import SCALE, Row, chosen, folder_of, remembered
from open_spiel_vec import _judging, _players
from open_spiel_vec._judging import estimates
from open_spiel_vec._runs import checkpoint, folder
from open_spiel_vec._spiel import games, traits
from open_spiel_vec.cli._table import format_estimate

MINUTES, SIMULATIONS, STANDARD_ERRORS = (0.1, 1), 100, 5
BOT_DEALS, RANDOM_DEALS = (5, 15, 50, 150), (20, 75, 300)
# A match is played again with more deals if it was quick, or if it was bearable and left a doubt.
QUICK_SECONDS, BEARABLE_SECONDS, MOST_SECONDS = 2, 25, 2400
# The bot's playouts take so long that random play judges.
TOO_SLOW_FOR_THE_BOT = {"chinese_checkers"}
# These are solved in the short run. docs/results.md says why that gives no clear lead.
NO_LEAD_EXPECTED = (
    *("blotto", "kuhn_poker", "leduc_poker", "lewis_signaling", "matching_pennies", "matrix_"),
    *("python_kuhn_poker", "sheriff", "trade_comm"),
)


def is_supported(name: str) -> bool:
    try:
        osv.make(name).close()
    except osv.UnsupportedGameError:
        return False
    return True


def train(name: str, minutes: float, run: Path) -> Row:
    """By the command, so that start-up is counted, and one game's crash does not end the survey."""
    resumes, started = folder.holds_run(run), time.perf_counter()
    before = checkpoint.load(run)[0].seconds if resumes else 0
    command = [sys.executable, "-m", "open_spiel_vec", "train", name, f"--out={run}"]
    command += [f"--minutes={minutes}", *["--resume"] * resumes]
    subprocess.run(command, check=True, capture_output=True, text=True)
    added = time.perf_counter() - started - (minutes * 60 - before)
    stored = checkpoint.load(run)[0]
    method = f"{stored.algorithm}, `{stored.preset}`"
    times = {"seconds": f"{minutes * 60:g}", "added": f"{added:.0f}"}
    return {"method": method, **times, "steps": f"{stored.steps / 1e6:.2g}M"}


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


def against_mcts_bot(game: pyspiel.Game, run: Path, deals: int, is_late: Callable[[], bool]) -> Row:
    bot = mcts_bot(game)
    ours, theirs = _judging.resolve(run), _judging.resolve(lambda: bot)
    match = _judging.Arena(None, [ours, theirs]).play(ours, theirs, deals, 0, is_late)
    lead = match.results().pooled.margin
    return verdict("MCTSBot", deals, lead, lead.low > 0)


def against_random(game: pyspiel.Game, run: Path, deals: int, is_late: Callable[[], bool]) -> Row:
    """The lead is over random play in the run's place, on the same deals."""
    player, chance = _judging.resolve(run), _players.Player()
    arena, partners = (
        _judging.Arena(None, [player]),
        player if traits.is_cooperative(game) else None,
    )
    ours = arena.play(player, partners or chance, deals, 0, is_late)
    theirs = arena.play(chance, chance, deals, 0, is_late)
    kept = ~(ours.is_cut | theirs.is_cut).any(axis=0)
    leads, width = (ours.own - theirs.own).mean(axis=0)[kept], arena.bounds[1] - arena.bounds[0]
    lead = estimates.mean([estimates.Sample(leads, len(leads))], -width, width)
    is_met = len(leads) > 1 and lead.mean > STANDARD_ERRORS * leads.std(ddof=1) / len(leads) ** 0.5
    return verdict("random", deals, lead, is_met)


def verdict(judge: str, deals: int, lead: estimates.Estimate, is_met: bool) -> Row:
    cells = {"judge": judge, "deals": deals, "lead": format_estimate(lead, ".3g")}
    return cells | {"clear": "yes" if is_met else "no"}


def late_from(moment: float) -> Callable[[], bool]:
    return lambda: time.perf_counter() > moment


def judged(game: pyspiel.Game, run: Path) -> Row:
    """Where the bot is too slow even for the fewest deals, random play judges."""
    result = verdict("none in time", 0, estimates.Estimate(*[np.nan] * 3), False)
    has_bot = suits_mcts_bot(game) and game.get_type().short_name not in TOO_SLOW_FOR_THE_BOT
    judges = [(against_mcts_bot, BOT_DEALS)] * has_bot
    for match, counts in (*judges, (against_random, RANDOM_DEALS)):
        with contextlib.suppress(TimeoutError):
            for deals in counts:
                started = time.perf_counter()
                result = match(game, run, deals, late_from(started + MOST_SECONDS))
                took = time.perf_counter() - started
                if took > (QUICK_SECONDS if result["clear"] == "yes" else BEARABLE_SECONDS):
                    break
        if result["deals"]:
            break
    return result


def row_of(name: str, minutes: float) -> Row:
    run, minutes = folder_of(name, minutes=minutes * SCALE.value), minutes * SCALE.value
    try:
        training = remembered(run, "training", train, name, minutes, run)
    except subprocess.CalledProcessError as error:
        raise RuntimeError(f"training {name} failed:\n{error.stderr}") from None
    return {
        "game": f"`{name}`",
        **training,
        **remembered(run, "survey", judged, games.load(name), run),
    }


def rows() -> Iterator[Row]:
    for name in filter(is_supported, chosen(games.names())):
        for minutes in MINUTES[suits_mcts_bot(games.load(name)) :]:
            row = row_of(name, minutes)
            if row["clear"] == "yes" or name.startswith(NO_LEAD_EXPECTED):
                break
        print(json.dumps(row), file=sys.stderr)
        yield row
