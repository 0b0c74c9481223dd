"""Plays by sampling from the network, and gives each decision its advantage."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from open_spiel_vec import Batch
from open_spiel_vec._networks.base import (
    Network,
    PreparedNetwork,
    judged,
    log_policy,
    of_movers,
    reward_scale,
    rounded_up,
)
from open_spiel_vec._networks.sparse import listed
from open_spiel_vec._players import Decisions, decisions
from open_spiel_vec._players.turns import some_of
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._spiel import traits
from open_spiel_vec.selfplay import _algorithm, _episodes
from open_spiel_vec.selfplay._ppo.average import AveragePolicy
from open_spiel_vec.selfplay._ppo.league import League
from open_spiel_vec.selfplay._ppo.positions import Packed, Positions
from open_spiel_vec.selfplay._ppo.record import Rollout
from open_spiel_vec.selfplay._ppo.settings import Settings
from open_spiel_vec.selfplay._rollout import RolloutBuffer

_PACKED = "views", "players", "masks"


def sample(log_policy: Tensor, rows: Tensor) -> Tensor:
    """A slot for each of those rows. One without weight is never picked, however sums round."""
    weights = _algorithm.probabilities(log_policy)
    totals = (weights.cumsum(dim=1) * (weights > 0)).cummax(dim=1).values.index_select(0, rows)
    drawn = 1 - torch.rand(len(rows), 1, device=totals.device)
    return torch.searchsorted(totals, drawn * totals[:, -1:])[:, 0]


class Actor(_algorithm.Actor[Rollout | None]):
    settings: Settings

    def __init__(self, network: Network, settings: Settings, setup: _algorithm.Setup) -> None:
        super().__init__(network, settings, setup)
        self._env = self._pool(count := len(setup.ranks.share(settings.num_envs)), packed=True)
        self._scale, self._average = reward_scale(setup.spec), AveragePolicy()
        self._buffer = RolloutBuffer(
            count, setup.spec.num_players, gamma=settings.gamma, gae_lambda=settings.gae_lambda
        )
        self._batch, self._stakes = self._env.reset(), traits.stakes(setup.game, settings.rivalry)
        self._memory = np.zeros((count, setup.spec.num_players, network.memory_size), np.float32)
        self._league = League(self._env, network, setup) if setup.rivals else None

    @torch.no_grad()
    def play(self, most_steps: float, is_late: Callable[[], bool]) -> Rollout | None:
        settings, league, run = self.settings, self._league, self.setup.run
        steps = int(min(settings.batch_at(run.steps), most_steps))
        relief = settings.relief_schedule().at(run)
        if league:
            league.prepare()
        for _ in range(-(-steps // settings.num_envs)):
            turn = decisions(self._batch)
            turn, actions = league.play(turn) if league else (turn, np.full(turn.action_shape, -1))
            if settings.skip_forced:
                turn = self._without_forced(turn, actions)
            if len(turn.rows):
                actions[(turn.rows, turn.players)[: actions.ndim]] = self._decide(turn)
            batch = self._batch = self.tally.step(self._env, actions)
            if league:
                league.deal(batch)
            if limit := settings.first_penalty:
                batch.rewards[:] -= relief * np.minimum(batch.rewards + limit, 0)
            if settings.rivalry:
                batch.rewards[:] = batch.rewards @ self._stakes.T
            self._buffer.add_outcomes(batch, self._final_values(batch))
            self._memory[batch.is_first] = 0
            if is_late():
                break
        if league:
            league.score()
        if not len(self._buffer):
            return None
        columns = self._buffer.take()
        packed = Packed(*map(columns.pop, _PACKED))
        met, places = packed.merged(settings.merge_positions)
        is_averaged = run.progress >= settings.average_from and not self._memory.size
        if is_averaged and self._average.is_open:
            positions = Positions(met, self.setup.spec, self.setup.device)
            self._average.add(self.network, positions, np.bincount(places))
        return Rollout(met, places, columns)

    def _without_forced(self, turn: Decisions, actions: np.ndarray) -> Decisions:
        """Enters the only move of each seat that has no choice, and returns the other decisions."""
        legal, offsets = listed(turn.legal_mask)
        is_forced = np.diff(offsets) == 1
        forced = turn.rows[is_forced], turn.players[is_forced]
        actions[forced[: actions.ndim]] = legal[offsets[:-1][is_forced]]
        return some_of(turn, ~is_forced)

    def _decide(self, turn: Decisions) -> np.ndarray:
        packed = Packed(turn.info_state, turn.players, turn.legal_mask)
        packed, places = packed.merged(self.settings.merge_positions)
        if not (self.settings.merge_positions or self._memory.size):
            packed = packed.select(rounded_up(np.arange(len(packed.seats))))
        met = Positions(packed, self.setup.spec, self.setup.device)
        seats, past = (turn.env_ids, turn.players), {}
        if self._memory.size:
            met.past = met.sent(memory := self._memory[seats]), [len(memory)]
            # After a restore every seat is called new, but only one that is has no memory.
            past = {"memory": memory, "is_first": turn.is_first & ~memory.any(axis=1)}
        logits, values = met.raw_outputs(self.network)
        if past:
            self._memory[seats] = met.memory.cpu()
        _algorithm.require_sound(logits.where(met.is_legal, -torch.inf), values)
        logs = log_policy(logits, met.is_legal)
        slots = sample(logs, met.sent(places)).cpu().numpy()
        self._buffer.add_decisions(
            turn.env_ids,
            turn.players,
            values.cpu().numpy()[places] * self._scale,
            views=turn.info_state,
            masks=turn.legal_mask,
            actions=(actions := met.actions_in(places, slots)),
            log_probs=logs.cpu().numpy()[places, slots],
            **past,
            **self._prepared(met, len(places)),
        )
        return actions

    def _prepared(self, met: Positions, count: int) -> dict[str, np.ndarray]:
        """A field that saves the learner the network's first work."""
        if self.settings.merge_positions or not isinstance(self.network, PreparedNetwork):
            return {}
        return {"prepared": met.prepared_by(self.network)[:count].cpu().numpy()}

    def _final_values(self, batch: Batch) -> np.ndarray | None:
        if not batch.truncated.any():
            return None
        (count, players, size), device = batch.final_info_state.shape, self.setup.device
        seats = torch.arange(players, device=device).repeat(count)
        views = torch.from_numpy(batch.final_info_state.reshape(-1, size)).to(device)
        memory = self.setup.sent(self._memory[batch.terminated | batch.truncated]).flatten(0, 1)
        values = judged(self.network, self.setup.spec.unpack(views), seats, memory)[1]
        values = of_movers(values, seats)
        return np.asarray(values.float().cpu()).reshape(count, players) * self._scale

    def finish(self) -> Groups:
        whole = AveragePolicy()
        for table in self.setup.ranks.to_first(self._average.table):
            whole.merge(table)
        return {"average": whole.table}

    def state(self) -> Groups:
        groups = {"average": self._average.table, **_episodes.save(self._env)}
        if "envs" in groups:
            groups["waiting"] = {k: torch.from_numpy(x) for k, x in self._buffer._waiting().items()}
            groups["waiting"].pop("prepared", None)
            if self._memory.size:
                groups["memory"] = {"seats": torch.from_numpy(self._memory)}
        return groups | (self._league.state() if self._league else {})

    def restore(self, by_rank: list[Groups]) -> None:
        ranks = self.setup.ranks
        for groups in by_rank[ranks.index :: ranks.count]:
            self._average.merge(groups.get("average", {}))
        own = by_rank[ranks.index] if len(by_rank) == ranks.count else {}
        if batch := _episodes.restore(self._env, own):
            self._batch = batch
            if self._memory.size:
                self._memory[:] = own["memory"]["seats"]
            if waiting := own.get("waiting"):
                self._resume({name: tensor.numpy() for name, tensor in waiting.items()})
        if self._league and "league" in by_rank[0]:
            self._league.restore(by_rank[0]["league"], own["league"] if batch else None)

    def _resume(self, waiting: dict[str, np.ndarray]) -> None:
        packed = Packed(*(waiting[name] for name in _PACKED))
        met = Positions(packed, self.setup.spec, self.setup.device)
        if self._memory.size:
            met.past = met.sent(waiting["memory"]), [len(packed.seats)]
        self._buffer._resume(waiting | self._prepared(met, len(packed.seats)))

    def close(self) -> None:
        self._env.close()
