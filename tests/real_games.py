"""Replays recorded games through the kernels beside pyspiel.

python tests/real_games.py GAMES.json

The file has a list of games, as OpenSpiel's actions, under each name that its "sources" gives a
"game" string for.
"""

import json
import sys
from pathlib import Path

from helpers import followed


def replay(game, histories, packed):
    options = {"engine": "kernel", "autoreset": "disabled", "players": "all", "record": True}
    env, oracle = followed(game, len(histories), packed=packed, **options)
    with env:
        oracle.reset()
        for ply in range(max(map(len, histories))):
            ids = [i for i, history in enumerate(histories) if ply < len(history)]
            oracle.send([histories[i][ply] for i in ids], ids)
            oracle.recv(len(ids))


if __name__ == "__main__":
    recorded = json.loads(Path(sys.argv[1]).read_bytes())
    for name, source in recorded["sources"].items():
        for packed in (False, True):
            replay(source["game"], recorded[name], packed)
        plies = sum(map(len, recorded[name]))
        print(f"{source['game']}: no difference in {len(recorded[name])} games of {plies:,} plies")
