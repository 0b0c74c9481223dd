"""Packed and float rows against SyncVectorEnv, and against only filling the output.

python bench/packed.py [GAME...]
"""

import report

from open_spiel_vec.cli._timing import arrays, time_steps


def benchmark(out: report.Report, games: list[str]) -> None:
    for game in games or ["chess", "go"]:
        contenders = {"SyncVectorEnv, 1,024 envs": time_steps(game, 1024, sync=True)}
        for rows, packed in (("packed", True), ("float", False)):
            for count in (1024, 10240):
                name = f"{rows}, {count:,} envs"
                contenders[name] = arrays(game, count, packed=packed)
                contenders[f"filling {name}"] = report.filling(game, count, packed)
        out.race(contenders, game=game)
    out.print_table("Default options, choosing random legal actions included")


if __name__ == "__main__":
    report.run(benchmark)
