"""Times ways of stepping a game side by side, for `open-spiel-vec bench` and for bench/."""

from open_spiel_vec.cli._timing.contenders import arrays, lean_loop, time_steps
from open_spiel_vec.cli._timing.racing import (
    Contender,
    Result,
    Stepper,
    progress,
    race,
    result_rows,
)

__all__ = [
    "Contender",
    "Result",
    "Stepper",
    "arrays",
    "lean_loop",
    "progress",
    "race",
    "result_rows",
    "time_steps",
]
