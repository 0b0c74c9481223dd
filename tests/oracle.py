"""Follows a pool in plain pyspiel, and checks every row that it returns."""

import dataclasses

import numpy as np
import pyspiel

TERMINAL = -4
HIDDEN_GENERATORS = ("negotiation", "stones_and_gems", "uncontested", "random_start_player")


def tensor(state, player, spec):
    return np.array(getattr(state, f"{spec.observation_type}_tensor")(player), np.float32)


def all_tensors(state, spec):
    return np.stack([tensor(state, player, spec) for player in range(spec.num_players)])


def same_bytes(ours, theirs):
    return (
        ours.dtype == theirs.dtype
        and ours.shape == theirs.shape
        and (ours.tobytes() == theirs.tobytes())
    )


class Episode:
    def __init__(self, state):
        self.state = state
        self.length = 0
        self.returns = np.zeros(state.num_players())
        self.ended = False


class Oracle:
    """Chance outcomes are the one thing that it takes from the pool, by `get_states`."""

    def __init__(
        self, env, game, autoreset="same_step", max_episode_steps=None, players=None, record=False
    ):
        self.env, self.spec = env, env.spec
        self.game = pyspiel.load_game(game) if isinstance(game, str) else game
        self.autoreset, self.limit = autoreset, max_episode_steps
        self.all_views = players == "all" or self.spec.is_simultaneous
        self.episodes, self.sent = {}, {}
        self.record = record
        self.lost = set()
        self.endings = 0

    def _resolve_chance(self, i, state):
        if state.is_chance_node():
            history = self.env.get_states([i])[0].history()
            while state.is_chance_node():
                outcome = history[len(state.history())]
                assert dict(state.chance_outcomes())[outcome] > 0
                state.apply_action(outcome)

    def _begin(self, i, start=None):
        game = self.game
        if start is None and any(name in str(game) for name in HIDDEN_GENERATORS):
            game = pyspiel.load_game(str(self.env.get_states([i])[0].get_game()))
        state = game.new_initial_state() if start is None else start.clone()
        self._resolve_chance(i, state)
        self.episodes[i] = Episode(state)
        self.lost.discard(i)

    def legal_actions(self, i, rng):
        episode = self.episodes[i]
        state, over = episode.state, episode.ended or episode.state.is_terminal()
        if not self.spec.is_simultaneous:
            return -1 if over else rng.choice(state.legal_actions())
        players = range(self.spec.num_players)
        return [-1 if over else rng.choice(state.legal_actions(p) or [-1]) for p in players]

    def reset(self, env_ids=None, states=None, **kwargs):
        given = self.env.reset(env_ids, states=states, **kwargs)
        batch = self._unpacked(given)
        ids = list(range(len(self.env)) if env_ids is None else env_ids)
        assert batch.env_ids.tolist() == ids
        for row, i in enumerate(ids):
            self._begin(i, states and states[row])
            self._check_outcome(batch, row, self.episodes[i], 0, False, False)
            self._check_position(batch, row, self.episodes[i])
        assert len(batch.final_info_state) == 0
        return given

    def step(self, actions):
        batch = self.env.step(actions)
        assert batch.env_ids.tolist() == list(range(len(self.env)))
        self.sent.update(enumerate(np.asarray(actions).tolist()))
        return self.check(batch)

    def send(self, actions, env_ids):
        self.env.send(actions, env_ids)
        self.sent.update(
            zip(np.asarray(env_ids).tolist(), np.asarray(actions).tolist(), strict=True)
        )

    def recv(self, *args, **kwargs):
        return self.check(self.env.recv(*args, **kwargs))

    def _unpacked(self, batch):
        if batch.info_state.dtype != np.uint8:
            return batch
        assert batch.info_state.shape[-1] == self.spec.packed_size
        return dataclasses.replace(
            batch,
            info_state=self.spec.unpack(batch.info_state),
            final_info_state=self.spec.unpack(batch.final_info_state),
            legal_mask=self.spec.unpack_mask(batch.legal_mask),
        )

    def check(self, given):
        batch, finals, self._histories = self._unpacked(given), [], []
        for row, i in enumerate(batch.env_ids.tolist()):
            finals += self._advance(batch, row, i, self.sent.pop(i))
            self._check_position(batch, row, self.episodes[i])
        shape = (-1, self.spec.num_players, self.spec.info_state_size)
        assert same_bytes(batch.final_info_state, np.array(finals, np.float32).reshape(shape))
        assert not self.record or batch.final_histories == self._histories
        return given

    def _advance(self, batch, row, i, action):
        episode = self.episodes[i]
        if episode.ended:
            if self.autoreset == "next_step":
                self._begin(i)
            self._check_outcome(batch, row, self.episodes[i], 0, False, False)
            return []
        state = episode.state
        if i in self.lost:
            self._check_outcome(batch, row, episode, 0, False, True)
            episode.state = None
            final = np.zeros((self.spec.num_players, self.spec.info_state_size))
        else:
            if not state.is_terminal():
                if state.is_simultaneous_node():
                    state.apply_actions([max(a, 0) for a in action])
                else:
                    state.apply_action(
                        action[state.current_player()] if np.ndim(action) else action
                    )
                episode.length += 1
                self._resolve_chance(i, state)
            episode.returns += state.rewards()
            cut = not state.is_terminal() and episode.length == self.limit
            self._check_outcome(batch, row, episode, state.rewards(), state.is_terminal(), cut)
            if not (state.is_terminal() or cut):
                return []
            final = all_tensors(state, self.spec)
        self._histories.append(episode.state.history() if episode.state else [])
        episode.ended = True
        self.endings += 1
        if self.autoreset == "same_step":
            self._begin(i)
        return [final]

    def _check_outcome(self, batch, row, episode, rewards, terminated, truncated):
        assert (batch.terminated[row], batch.truncated[row]) == (terminated, truncated)
        assert (batch.rewards[row] == np.float32(rewards)).all()
        assert (batch.episode_returns[row] == episode.returns.astype(np.float32)).all()
        assert batch.episode_lengths[row] == episode.length

    def _check_position(self, batch, row, episode):
        state, spec = episode.state, self.spec
        over = episode.ended or state.is_terminal()
        player = TERMINAL if over else state.current_player()
        assert batch.current_player[row] == player
        assert batch.is_first[row] == (not episode.ended and episode.length == 0)
        if state is None or (over and not self.all_views):
            assert not batch.info_state[row].any()
        else:
            views = all_tensors(state, spec) if self.all_views else tensor(state, player, spec)
            assert same_bytes(batch.info_state[row], views)
        seats = range(spec.num_players) if spec.is_simultaneous else [player]
        masks = batch.legal_mask[row].reshape(len(seats), spec.num_actions)
        for at, seat in enumerate(seats):
            legal = [] if over else sorted(set(state.legal_actions(seat)))
            start, stop = batch.legal_offsets[row * len(seats) + at :][:2]
            assert np.flatnonzero(masks[at]).tolist() == legal
            assert batch.legal_actions[start:stop].tolist() == legal

    def play(self, steps, seed=0):
        rng, batch = np.random.default_rng(seed), self.reset()
        for _ in range(steps):
            batch = self.step(batch.sample_actions(rng))
        return batch
