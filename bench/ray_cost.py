"""What a step over Ray costs, on a running cluster (`ray start --head`).

python bench/ray_cost.py
"""

import ray
import report

import open_spiel_vec as osv
from open_spiel_vec._core.fields import FIELDS, PIPED
from open_spiel_vec.cli._timing import arrays


def benchmark(out: report.Report, unused: list[str]) -> None:
    if not ray.is_initialized():
        ray.init(address="auto")
    for game, count in [("tic_tac_toe", 1), ("chess", 1024), ("backgammon", 1024)]:
        contenders = {name: arrays(game, count, backend=name) for name in ("process", "ray")}
        out.race(contenders, game=game, envs=count)
    out.print_table("Ray over local processes. With one env, a step is one round trip")
    for game in ("tic_tac_toe", "chess", "go", "backgammon"):
        layout = osv.make(game)._pool.table.layout
        out.add(game=game, bytes_a_step=12 + layout.nbytes(FIELDS[0], *PIPED))
    out.print_table("Bytes that cross the network for each env step, final views aside")


if __name__ == "__main__":
    report.run(benchmark)
