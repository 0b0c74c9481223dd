"""A Stable-Baselines3 VecEnv in which one learner plays against opponents."""

import time
from typing import Any

import numpy as np

from open_spiel_vec import UsageError
from open_spiel_vec._extras import needs_extra
from open_spiel_vec.adapters._versus import Versus

with needs_extra("sb3"):
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecEnv

from open_spiel_vec.adapters.gymnasium import spaces_of

__all__ = ["SB3VecEnv"]


class SB3VecEnv(VecEnv):
    """Takes the arguments of GymnasiumVectorEnv, and always resets in the same step, as SB3 does.

    It supplies `action_masks` and episode statistics, so MaskablePPO needs no wrapper.
    """

    def __init__(
        self,
        game: Any,
        num_envs: int | None = None,
        *,
        opponent: Any = "random",
        seat: int | str = "random",
        **options: Any,
    ) -> None:
        self._versus = Versus(game, num_envs, opponent, seat, options)
        self.num_envs = len(self._versus.env)
        super().__init__(self.num_envs, *spaces_of(self._versus.env.spec))
        self._actions: Any = None
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._started = time.monotonic()

    def reset(self) -> np.ndarray:
        self._versus.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return self._versus.views.copy()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.array(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        versus, actions, self._actions = self._versus, self._actions, None
        if actions is None:
            raise UsageError("no step is pending; call step_async first")
        versus.step(actions)
        self._returns += versus.rewards
        self._lengths += 1
        rewards, dones = versus.rewards.astype(np.float32), versus.ended
        infos: list[dict[str, Any]] = [
            {"TimeLimit.truncated": x} for x in versus.truncated.tolist()
        ]
        ids, now = dones.nonzero()[0], round(time.monotonic() - self._started, 6)
        for env, view in zip(ids.tolist(), versus.views[ids], strict=True):
            episode = {"r": float(self._returns[env]), "l": int(self._lengths[env]), "t": now}
            infos[env].update(terminal_observation=view, episode=episode)
        self._returns[ids] = self._lengths[ids] = 0
        versus.reset(ids)
        return versus.views.copy(), rewards, dones, infos

    def action_masks(self) -> np.ndarray:
        """bool [num_envs, A]: the learner's legal actions."""
        return self._versus.masks.copy()

    def _ids(self, indices: Any) -> list[int]:
        return list(self._get_indices(indices))

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name == "render_mode":
            return [None for _ in self._ids(indices)]
        if attr_name == "action_masks":
            return [lambda i=i: self._versus.masks[i].copy() for i in self._ids(indices)]
        if self._versus.env.engine != "python":  # SB3 probes for attributes, and expects this type.
            raise AttributeError(f'to reach {attr_name!r} in the envs, pass engine="python"')
        return self._versus.env.get_attr(attr_name, self._ids(indices))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._versus.env.set_attr(attr_name, value, self._ids(indices))

    def env_method(
        self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any
    ) -> list[Any]:
        ids = self._ids(indices)
        if method_name == "action_masks":
            return list(self._versus.masks[ids])
        return self._versus.env.env_method(method_name, *method_args, indices=ids, **method_kwargs)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        """Says yes to Monitor, whose statistics it supplies."""
        return [wrapper_class is Monitor for _ in self._ids(indices)]

    def close(self) -> None:
        self._versus.env.close()
