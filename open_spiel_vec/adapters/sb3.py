"""A Stable-Baselines3 VecEnv in which one learner plays against opponents."""

import time
from typing import Any

import numpy as np

from open_spiel_vec import UsageError
from open_spiel_vec._judging import PlayerArgument
from open_spiel_vec._system.arguments import ordered
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.adapters._arguments import GameArgument
from open_spiel_vec.adapters._versus import Seat, Versus

with needs_extra("sb3"):
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from open_spiel_vec.adapters.gymnasium import spaces_of

__all__ = ["SB3VecEnv"]


class SB3VecEnv(VecEnv):
    """One learner against opponents. It always resets in the same step, as SB3 does.

    It supplies `action_masks` and episode statistics, so MaskablePPO needs no wrapper.

    Args:
        game: What `make` takes.
        num_envs: 1 by default, or the length of a list of envs.
        opponent: "random", a run's folder, or any other kind that docs/players.md lists.
        seat: The learner's player id, or "random" for a new draw in each episode.
        observe_seat: Whether a one-hot of the seat follows the tensor. By default it does if the
            seat is "random" and the game's tensor does not tell the seats apart.
        render_mode: Only None.
        **options: Passed on to `make`.

    Raises:
        UsageError: An argument is wrong.
        UnsupportedGameError: `make` refuses the game.
    """

    def __init__(
        self,
        game: GameArgument,
        num_envs: int | None = None,
        *,
        opponent: PlayerArgument = "random",
        seat: Seat = "random",
        observe_seat: bool | None = None,
        render_mode: None = None,
        **options: object,
    ) -> None:
        self._versus = Versus(game, num_envs, opponent, seat, observe_seat, render_mode, options)
        self.num_envs = len(self._versus.env)
        super().__init__(self.num_envs, *spaces_of(self._versus.env.spec, self._versus.seat_width))
        self._actions: np.ndarray | None = None
        self._started = time.monotonic()

    def reset(self) -> np.ndarray:
        """Starts new episodes, from any seed given to `seed`, and returns the observations."""
        self._versus.reset(seed=self._seeds[0])
        self.reset_infos = [{"seat": seat} for seat in self._versus.seats.tolist()]
        self._reset_seeds()
        self._reset_options()
        return self._versus.observations.copy()

    def step_async(self, actions: np.ndarray) -> None:
        """Keeps the learner's actions, an integer for each env, for `step_wait`."""
        self._actions = np.array(ordered("actions", actions))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Plays the learner's actions, and then the others' until the learner has to act again.

        Returns:
            Observations, rewards, dones and infos. An info's "seat" is the one in which the step
            was played, and `reset_infos` has that of each env's present episode.

        Raises:
            IllegalActionError: An action is not legal.
            UsageError: The shape is wrong, or `reset` or `step_async` has to come first.
        """
        versus, actions, self._actions = self._versus, self._actions, None
        if actions is None:
            raise UsageError("no step is pending; call step_async first")
        versus.step(actions)
        rewards, dones = versus.rewards.astype(np.float32), versus.ended
        infos: list[dict[str, Any]] = [
            {"TimeLimit.truncated": is_cut, "seat": seat}
            for is_cut, seat in zip(versus.truncated.tolist(), versus.seats.tolist(), strict=True)
        ]
        ids, now = dones.nonzero()[0], round(time.monotonic() - self._started, 6)
        for env, view in zip(ids.tolist(), versus.observations[ids], strict=True):
            episode = {"r": float(versus.returns[env]), "l": int(versus.lengths[env]), "t": now}
            infos[env].update(terminal_observation=view, episode=episode)
        versus.reset(ids)
        for env in ids.tolist():
            self.reset_infos[env] = {"seat": int(versus.seats[env])}
        return versus.observations.copy(), rewards, dones, infos

    def action_masks(self) -> np.ndarray:
        """bool [num_envs, A]: the learner's legal actions."""
        return self._versus.masks.copy()

    def _ids(self, indices: VecEnvIndices) -> list[int]:
        if isinstance(indices, np.integer):  # SB3 takes only a built-in integer for one env.
            indices = int(indices)
        return np.ravel(list(self._get_indices(ordered("indices", indices)))).tolist()

    def has_attr(self, attr_name: str) -> bool:
        """Whether `get_attr` would find that name in every env."""
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of each chosen Environment. Raises AttributeError if one lacks it."""
        if attr_name == "render_mode":
            return [None for _ in self._ids(indices)]
        if attr_name == "action_masks":
            return [lambda i=i: self._versus.masks[i].copy() for i in self._ids(indices)]
        return self._versus.env.get_attr(attr_name, self._ids(indices))

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Sets an attribute of each chosen Environment. A move is followed as in `env_method`."""
        ids = self._ids(indices)
        self._versus.change(ids, None, lambda: self._versus.env.set_attr(attr_name, value, ids))

    def env_method(
        self,
        method_name: str,
        *method_args: object,
        indices: VecEnvIndices = None,
        **method_kwargs: object,
    ) -> list[Any]:
        """Calls a method of each chosen Environment.

        If that moves an env, its opponents play on to the learner's next decision.

        Args:
            method_name: The method. "action_masks" gives the learner's present masks.
            *method_args: Passed to the method.
            indices: An env id, several, or None for all.
            **method_kwargs: Passed to the method.

        Returns:
            One result for each chosen env.

        Raises:
            AttributeError: An env has no such method. An env's other errors are passed on too.
        """
        env, ids = self._versus.env, self._ids(indices)
        if method_name == "action_masks":
            return list(self._versus.masks[ids])
        return self._versus.change(
            ids,
            method_name,
            lambda: env.env_method(method_name, *method_args, indices=ids, **method_kwargs),
        )

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Says yes to Monitor, whose statistics it supplies."""
        return [wrapper_class is Monitor for _ in self._ids(indices)]

    def close(self) -> None:
        """Stops the workers."""
        self._versus.close()
