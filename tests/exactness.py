"""Plays kernels beside pyspiel, and compares every move.

python tests/exactness.py --plies=20000000 chess go
"""

import collections

import numpy as np
import pyspiel
from absl import app, flags
from open_spiel.python import observation

import open_spiel_vec as osv
from open_spiel_vec._core.calls import Call
from open_spiel_vec._spiel import seeding


class PlayedBy(Call):
    def run(self, engine, table, ids):
        return list(map(engine.played_by, ids.tolist()))


def played_by(env):
    """Whose rules play each env's present episode."""
    return list(env._pool.call(PlayedBy(), None).values())


def kinds_of(game):
    kinds = "observation", "information_state"
    return [kind for kind in kinds if getattr(game.get_type(), f"provides_{kind}_tensor")]


def compare(game_string, plies, num_envs=256, seed=0, choose=None, packed=False, kind=None):
    """Returns how often player 0 got each return.

    pyspiel deals for itself, from the streams that the seed gives every engine.
    `choose(state, rng)` sees each state before its move, and returns an action or None for any.
    `kind` is the observation type, and by default the observation if the game has one.
    """
    game, rng = pyspiel.load_game(game_string), np.random.default_rng(seed)
    kind, endings = kind or kinds_of(game)[0], collections.Counter()
    recall = observation.INFO_STATE_OBS_TYPE if kind == "information_state" else None
    observer = observation.make_observation(game, recall)
    samplers = list(map(seeding.StreamSampler, seeding.env_keys(seed, range(num_envs))))

    def dealt(i, state):
        while state.is_chance_node():
            state.apply_action(samplers[i](state))
        return state

    def views(state):
        seen = []
        for player in range(game.num_players()):
            observer.set_from(state, player)
            seen.append(observer.tensor.tobytes())
        return b"".join(seen)

    states = [dealt(i, game.new_initial_state()) for i in range(num_envs)]
    options = {"players": "all", "observation_type": kind, "record": True}
    with osv.make(game, num_envs, engine="kernel", seed=seed, packed=packed, **options) as env:
        unpack = env.spec.unpack if packed else np.asarray
        unpack_mask = env.spec.unpack_mask if packed else np.asarray
        batch, is_joint = env.reset(), env.spec.is_simultaneous
        for _ in range(-(-plies // num_envs)):
            ours, our_mask = unpack(batch.info_state), unpack_mask(batch.legal_mask)
            mask, actions = np.zeros_like(our_mask), batch.sample_actions(rng)
            for i, state in enumerate(states):
                assert batch.current_player[i] == state.current_player(), state.history()
                assert ours[i].tobytes() == views(state), state.history()
                if is_joint:
                    for player, seat_mask in enumerate(mask[i]):
                        seat_mask[state.legal_actions(player)] = True
                else:
                    mask[i, state.legal_actions()] = True
                if choose and (chosen := choose(state, rng)) is not None:
                    actions[i] = chosen
            wrong = np.flatnonzero((mask != our_mask).reshape(num_envs, -1).any(axis=1))
            assert not wrong.size, states[wrong[0]].history()
            batch = env.step(actions)
            assert not batch.truncated.any()
            finals = zip(unpack(batch.final_info_state), batch.final_histories, strict=True)
            doubles = env._pool.table.rewards.tolist()  # A batch rounds them to float32.
            rows = zip(states, actions.tolist(), doubles, batch.terminated, strict=True)
            for i, (state, action, rewards, terminated) in enumerate(rows):
                state.apply_actions(action) if is_joint else state.apply_action(action)
                outcome = dealt(i, state).rewards(), state.is_terminal()
                assert (rewards, terminated) == outcome, state.history()
                if terminated:
                    final_views, history = next(finals)
                    assert history == state.history()
                    assert final_views.tobytes() == views(state), history
                    endings[state.returns()[0]] += 1
                    states[i] = dealt(i, game.new_initial_state())
        assert set(played_by(env)) == {"kernel"}
    return endings


def main(argv):
    given = flags.FLAGS
    for game in argv[1:] or ["chess", "go"]:
        for kind in kinds_of(pyspiel.load_game(game)):
            endings = compare(game, given.plies, seed=given.seed, packed=given.packed, kind=kind)
            common = dict(endings.most_common(5))
            print(f"{game}, {kind}: no difference in {given.plies:,} plies; most returns {common}")


if __name__ == "__main__":
    flags.DEFINE_integer("plies", 20_000_000, "How many moves of each game to compare.")
    flags.DEFINE_integer("seed", 0, "Seeds the deals and the random moves.")
    flags.DEFINE_bool("packed", False, "Compares packed rows.")
    app.run(main)
