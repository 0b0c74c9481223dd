"""Kernels against the bridge, the choice of backend, and what safety costs.

python bench/engines.py [kernels] [cards] [calls] [backends] [safety]
"""

from itertools import product, repeat
from typing import Any

import pyspiel
import report

from open_spiel_vec.cli._timing import arrays

KERNELS = (
    "chess",
    "go",
    "go(board_size=9)",
    "othello",
    "hanabi",
    "backgammon",
    "gin_rummy",
    "2048",
    "shogi",
    "battleship",
    pyspiel.hunl_game_string("fullgame"),
)
# These step so quickly that with fewer envs the cost of a call would hide the rules.
SMALL_KERNELS = (
    "dark_hex",
    "phantom_ttt",
    "liars_dice",
    "goofspiel",
    "breakthrough",
    "checkers",
    "universal_poker",
    pyspiel.hunl_game_string("fcpa"),
    pyspiel.hulh_game_string("fcpa"),
)
CARD_KERNELS = (
    *("hearts", "oh_hell", "euchre", "spades", "skat", "dou_dizhu"),
    "bridge(use_double_dummy_result=false)",
)


def both_engines(game: str, count: int, packed: bool = False) -> dict[str, Any]:
    options: dict[str, Any] = {"backend": "inline", "copy": False, "time_sampling": False}
    engines = {
        x: arrays(game, count, engine=x, packed=packed, **options) for x in ("bridge", "kernel")
    }
    return {**engines, "filling the output": report.filling(game, count, packed)}


def kernels(out: report.Report) -> None:
    for game, count in [*zip(KERNELS, repeat(256)), *zip(SMALL_KERNELS, repeat(4096))]:
        out.race(both_engines(game, count), game=game, envs=count)
    out.print_table("Kernel over bridge: one core, copy=False, stepping alone")
    contenders = {
        f"num_workers={n}": arrays("chess", 1024, num_workers=n, time_sampling=False)
        for n in (1, 2)
    }
    out.race(contenders, game="chess", envs=1024)
    out.print_table("Two workers over one, stepping alone")


def cards(out: report.Report) -> None:
    for game, packed in product(CARD_KERNELS, (False, True)):
        out.race(both_engines(game, 1024, packed), game=game, envs=1024, packed=packed)
    out.print_table("Card games, kernel over bridge: one core, copy=False, stepping alone")


def calls(out: report.Report) -> None:
    for game in ("dark_hex", "phantom_ttt", "liars_dice", "breakthrough"):
        engines = {x: arrays(game, 256, engine=x, backend="inline") for x in ("bridge", "kernel")}
        out.race(engines, game=game, envs=256)
    out.print_table("Small games, kernel over bridge: one core, choosing the actions included")


def backends(out: report.Report) -> None:
    for game, engine in [("chess", "auto"), ("leduc_poker", "auto"), ("chess", "python")]:
        names = ["auto", "inline", "process", *(["thread"] if engine == "auto" else [])]
        for count in (1, 4, 16, 64, 256, 1024, 16384):
            contenders = {name: arrays(game, count, engine=engine, backend=name) for name in names}
            out.race(contenders, game=game, envs=count)
    out.print_table("Each backend over backend='auto'")


def safety(out: report.Report) -> None:
    contenders = {f"copy={copy}": arrays("chess", 1024, copy=copy) for copy in (False, True)}
    out.race(contenders, game="chess", envs=1024)
    for game, count in [("chess", 1024), ("leduc_poker", 64)]:
        contenders = {
            "unsupervised": arrays(game, count, backend="process"),
            "supervised": arrays(game, count, step_timeout=10, max_restarts=3),
        }
        out.race(contenders, game=game, envs=count)
    out.print_table("The cost of copies and of supervision")


def benchmark(out: report.Report, names: list[str]) -> None:
    for part in (kernels, cards, calls, backends, safety):
        if not names or part.__name__ in names:
            part(out)


if __name__ == "__main__":
    report.run(benchmark)
