"""Snapshots that the bridge made, before these games had kernels, play on as they did then.

tests/data/bridged-snapshots-*.json have each one, and a digest of the packed rows that followed.
"""

import hashlib
import json

import numpy as np
import pytest
from exactness import played_by
from helpers import ROOT, needs_build

import open_spiel_vec as osv
from open_spiel_vec.snapshot import from_json

pytestmark = [needs_build, pytest.mark.sanitized]
STORED = {
    game: stored
    for path in sorted(ROOT.glob("tests/data/bridged-snapshots-*.json"))
    for game, stored in json.loads(path.read_text()).items()
}


def digest_of_play(env, batch):
    digest = hashlib.sha256()
    for step in range(40):
        for array in (batch.info_state, batch.legal_mask, batch.episode_returns):
            digest.update(array.tobytes())
        mask = env.spec.unpack_mask(batch.legal_mask)
        rank = step * 7 % mask.sum(-1, keepdims=True)
        batch = env.step(np.argmax(mask.cumsum(-1) > rank, -1))
    return digest.hexdigest()[:16]


@pytest.mark.parametrize("game", STORED)
def test_a_kernel_takes_it_up(game):
    env = osv.make(game, 2, backend="inline", packed=True)
    batch = env.restore(from_json(STORED[game]["snapshot"]))
    assert played_by(env) == ["kernel"] * 2
    assert digest_of_play(env, batch) == STORED[game]["digest"]
