"""A batched multi-agent env for TorchRL."""

import contextlib
from typing import Self

import numpy as np

import open_spiel_vec as osv
from open_spiel_vec._system.arguments import integer
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.adapters._arguments import GameArgument, make_pool

with needs_extra("torchrl"):
    import torch
    from tensordict import TensorDict, TensorDictBase
    from torchrl.data import Categorical, Composite, Unbounded
    from torchrl.envs import EnvBase, MarlGroupMapType, check_marl_grouping

__all__ = ["TorchRLEnv"]

GroupMap = dict[str, list[str]]
_FAR_SEED = 2**64
_ANY_LEGAL = -(2**40)
_STANDING = ("info_state", "legal_mask", "current_player", "terminated", "truncated")


class _LegalActions(Categorical):
    """Its clones share its mask, since transforms and random policies sample from a clone."""

    def clone(self) -> Self:
        return type(self)(self.n, self.shape, self.device, self.dtype, self.mask)

    def rand(self, shape: torch.Size | None = None) -> torch.Tensor:
        """SerialEnv's copy never learns the mask, so it leaves the draw to the env that steps."""
        drawn = super().rand(shape)
        return drawn.fill_(_ANY_LEGAL) if self.mask is None else drawn

    def allow(self, legal: torch.Tensor) -> None:
        if self.mask is None:  # As after a move to another device.
            self.update_mask(legal.clone())
        else:
            self.mask.copy_(legal)


class TorchRLEnv(EnvBase):
    """Every agent is in every step, and a group's "mask" says which of them act.

    A group has "observation", "action_mask", "mask", "action" and "reward". The root has
    "current_player", "done", "terminated" and "truncated". An agent that does not act may give
    any action, and its "action_mask" allows action 0, so that it can still be sampled. The action
    spec is masked in the same way, so TorchRL's random actions are legal.

    Args:
        game: What `make` takes.
        num_envs: 1 by default, or the length of a list of envs.
        group_map: A `MarlGroupMapType`, or the names in each group: "player_0" and so on. By
            default all are in "agents".
        device: The torch device of the tensors.
        **options: Passed on to `make`, except `autoreset`, `players`, `copy` and `packed`.

    Raises:
        UsageError: An argument is wrong.
        UnsupportedGameError: `make` refuses the game.
    """

    def __init__(
        self,
        game: GameArgument,
        num_envs: int | None = None,
        *,
        group_map: MarlGroupMapType | GroupMap = MarlGroupMapType.ALL_IN_ONE_GROUP,
        device: torch.device | str | None = None,
        **options: object,
    ) -> None:
        pool = make_pool(
            game, num_envs, options, autoreset="disabled", players="all", copy=True, packed=False
        )
        super().__init__(batch_size=(len(pool),), device=device)
        self._pool, self.is_closed = pool, False
        self.agent_names = [f"player_{seat}" for seat in range(pool.spec.num_players)]
        if isinstance(group_map, MarlGroupMapType):
            group_map = group_map.get_group_map(self.agent_names)
        try:
            check_marl_grouping(group_map, self.agent_names)
        except ValueError as error:
            pool.close()
            raise osv.UsageError(f"group_map must share out {self.agent_names}: {error}") from None
        self.group_map = group_map
        self._seats = {g: list(map(self.agent_names.index, x)) for g, x in group_map.items()}
        self._rows: dict[str, np.ndarray] = {}
        self._seed: int | None = None
        self._owes_seed = np.zeros(len(pool), bool)  # Not yet reset since `set_seed`.
        self._make_specs(pool.spec)

    def _make_specs(self, spec: osv.Spec) -> None:
        def flags(*shape: int) -> Categorical:
            return Categorical(2, shape, dtype=torch.bool)

        count = len(self._pool)
        seen, actions, rewards = (Composite(shape=(count,)) for _ in range(3))
        seen["current_player"] = Unbounded((count,), dtype=torch.int32)
        for group, seats in self._seats.items():
            shape = count, len(seats)
            seen[group] = Composite(
                observation=Unbounded((*shape, spec.info_state_size)),
                action_mask=flags(*shape, spec.num_actions),
                mask=flags(*shape),
                shape=shape,
            )
            actions[group] = Composite(action=_LegalActions(spec.num_actions, shape), shape=shape)
            rewards[group] = Composite(reward=Unbounded((*shape, 1)), shape=shape)
        endings = {name: flags(count, 1) for name in ("done", "terminated", "truncated")}
        self.observation_spec, self.action_spec, self.reward_spec = seen, actions, rewards
        self.done_spec = Composite(endings, shape=(count,))
        for group in self._seats:
            self.full_action_spec[group, "action"].allow(
                torch.ones(seen[group, "action_mask"].shape, dtype=torch.bool)
            )

    def _chosen(self, tensordict: TensorDictBase | None, key: str) -> np.ndarray:
        flags = None if tensordict is None else tensordict.get(key, None)
        return np.arange(len(self._pool)) if flags is None else np.flatnonzero(flags.cpu())

    def _take_in(self, batch: osv.Batch) -> None:
        for name in _STANDING:
            rows = getattr(batch, name)
            self._rows.setdefault(name, rows)[batch.env_ids] = rows

    def _output(self, rewards: np.ndarray | None = None) -> TensorDict:
        rows, masks = self._rows, self._rows["legal_mask"]
        cut, over = rows["truncated"][:, None], rows["terminated"][:, None]
        fields = {"done": cut | over, "terminated": over.copy(), "truncated": cut.copy()}
        fields["current_player"] = rows["current_player"].copy()
        output = TensorDict(fields, self.batch_size, self.device)
        for group, seats in self._seats.items():
            if masks.ndim == 3:
                legal = masks.take(seats, axis=1)
            else:
                legal = masks[:, None] & (rows["current_player"][:, None] == seats)[..., None]
            acts = legal.any(axis=2)
            legal[..., 0] |= ~acts
            views = rows["info_state"].take(seats, axis=1)
            fields = {"observation": views, "action_mask": legal, "mask": acts}
            if rewards is not None:
                fields["reward"] = rewards.take(seats, axis=1)[..., None]
            output[group] = TensorDict(fields, acts.shape, self.device)
            self.full_action_spec[group, "action"].allow(torch.from_numpy(legal))
        return output

    def _reset(
        self, tensordict: TensorDictBase | None = None, seed: int | None = None, **others: object
    ) -> TensorDict:
        if others:
            raise osv.UsageError(
                f"reset takes a tensordict and a seed, but no {next(iter(others))}"
            )
        ids = self._chosen(tensordict if self._rows else None, "_reset")
        seed = None if seed is None else integer("seed", seed, 0)
        is_owed = self._owes_seed[ids] & (seed is None)
        for some, their_seed in ((ids[is_owed], self._seed), (ids[~is_owed], seed)):
            if len(some):
                self._take_in(self._pool.reset(some, seed=their_seed))
        self._owes_seed[ids] = False
        return self._output()

    def _step(self, tensordict: TensorDictBase) -> TensorDict:
        if not self._rows:
            raise osv.UsageError("call reset first")
        rows, shape = self._rows, (len(self._pool), len(self.agent_names))
        actions, rewards = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        for group, seats in self._seats.items():
            given, expected = tensordict.get((group, "action")), (shape[0], len(seats))
            if given is None or given.shape != expected or given.is_floating_point():
                raise osv.UsageError(f"{(group, 'action')} must hold integers of shape {expected}")
            if (given == _ANY_LEGAL).all():
                self._draw_into(given, group)
            actions[:, seats] = given.cpu().numpy()
        if not self._pool.spec.is_simultaneous:
            actions = actions[np.arange(shape[0]), rows["current_player"].clip(0)]
        ids = self._chosen(tensordict, "_step")
        ids = ids[~(rows["terminated"] | rows["truncated"])[ids]]  # These stay done until a reset.
        if len(ids):
            self._pool.send(actions[ids], ids)
            self._take_in(batch := self._pool.recv(len(ids)))
            rewards[batch.env_ids] = batch.rewards
        return self._output(rewards)

    def _draw_into(self, actions: torch.Tensor, group: str) -> None:
        """In place, so that the caller's record holds what was played."""
        if actions.device.type == "cpu" and actions.is_shared():
            raise osv.UsageError(
                "ParallelEnv draws random actions without the legal ones, and would not record "
                "ours. Give it a policy, or raise num_envs and use this env alone."
            )
        actions.copy_(self.full_action_spec[group, "action"].rand())

    def _set_seed(self, seed: int | None) -> None:
        """Each env's next reset deals as `make` would. Until then, its chance is seeded apart."""
        self._seed = None if seed is None else integer("seed", seed, 0)
        self._owes_seed[:] = seed is not None
        if self._rows and self._seed is not None:
            ids = np.flatnonzero(~(self._rows["terminated"] | self._rows["truncated"]))
            with contextlib.suppress(osv.UsageError):  # A custom env is seeded only by a reset.
                self._pool.restore(self._pool.snapshot(ids), ids, seed=self._seed + _FAR_SEED)

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Stops the workers."""
        self._pool.close()
        super().close(raise_if_closed=raise_if_closed)
