"""A Gymnasium VectorEnv in which one learner plays against opponents."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._judging import PlayerArgument
from open_spiel_vec._system.arguments import ordered
from open_spiel_vec._system.extras import needs_extra
from open_spiel_vec.adapters._arguments import GameArgument
from open_spiel_vec.adapters._streams import Seed
from open_spiel_vec.adapters._versus import Seat, Versus

with needs_extra("gymnasium"):
    from gymnasium import spaces
    from gymnasium.vector import AutoresetMode, VectorEnv, utils

__all__ = ["GymnasiumVectorEnv"]

Info = dict[str, Any]
Mode: TypeAlias = Literal["next_step", "same_step", "disabled"] | AutoresetMode


def spaces_of(spec: Spec, seat_width: int = 0) -> tuple[spaces.Box, spaces.Discrete]:
    """One env's observation space and action space."""
    low, high = (
        np.pad(spec.low, (0, seat_width)),
        np.pad(spec.high, (0, seat_width), constant_values=1),
    )
    return spaces.Box(low, high), spaces.Discrete(spec.num_actions)


def _mode(given: object) -> AutoresetMode:
    for mode in AutoresetMode:
        if given in (mode, mode.value, mode.name.lower()):
            return mode
    names = [mode.name.lower() for mode in AutoresetMode]
    raise UsageError(f"autoreset must be an AutoresetMode or one of {names}, not {given!r}")


class GymnasiumVectorEnv(VectorEnv):
    """Observations are the learner's flat tensors.

    `info` holds "seat", the bool "action_mask", and "action_mask_int8" for `Space.sample`.

    Args:
        game: What `make` takes.
        num_envs: 1 by default, or the length of a list of envs.
        opponent: "random", a run's folder, or any other kind that docs/players.md lists.
        seat: The learner's player id, or "random" for a new draw in each episode.
        observe_seat: Whether a one-hot of the seat follows the tensor. By default it does if the
            seat is "random" and the game's tensor does not tell the seats apart.
        autoreset: "next_step", "same_step" or "disabled". `autoreset_mode` is Gymnasium's name.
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
        autoreset: Mode = "next_step",
        autoreset_mode: Mode | None = None,
        render_mode: None = None,
        **options: object,
    ) -> None:
        self.autoreset_mode = _mode(autoreset_mode or autoreset)
        self._versus = Versus(game, num_envs, opponent, seat, observe_seat, render_mode, options)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self.num_envs = len(self._versus.env)
        self.single_observation_space, self.single_action_space = spaces_of(
            self._versus.env.spec, self._versus.seat_width
        )
        self.observation_space = utils.batch_space(self.single_observation_space, self.num_envs)
        self.action_space = utils.batch_space(self.single_action_space, self.num_envs)

    def _info(self, present: np.ndarray | None = None) -> Info:
        present = np.ones(self.num_envs, bool) if present is None else present
        masks = self._versus.masks.copy()
        values = {
            "action_mask": masks,
            "action_mask_int8": masks.view(np.int8),
            "seat": self._versus.seats.copy(),
        }
        return values | {f"_{name}": present.copy() for name in values}

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        """Starts new episodes, and plays on to the learner's first decisions.

        Args:
            seed: One integer for all envs that are reset, or a list with an integer or None for
                every env. Envs with equal entries play alike, and None leaves a stream alone.
            options: "reset_mask", a bool for each env, resets those envs alone.

        Returns:
            Every env's observation and info. The info's "_" masks mark the envs that were reset.

        Raises:
            UsageError: The seeds or the mask do not fit the envs. Nothing has changed.
        """
        mask = np.ones(self.num_envs, bool)
        if options is not None and "reset_mask" in options:
            mask = np.asarray(ordered("reset_mask", options["reset_mask"]))
            if mask.shape != (self.num_envs,) or mask.dtype != bool:
                raise UsageError(f"reset_mask must be a bool array of shape ({self.num_envs},)")
        self._versus.reset(mask.nonzero()[0], seed)
        first = next((each for each in np.array(seed, object).flat if each is not None), None)
        super().reset(seed=None if first is None else int(first))
        return self._versus.observations.copy(), self._info(mask)

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Plays the learner's actions, and then the others' until the learner has to act again.

        Args:
            actions: An integer for each env.

        Returns:
            Observations, rewards, terminations, truncations and info.

        Raises:
            IllegalActionError: An action is not legal.
            UsageError: The shape is wrong, or an env needs a reset first.
        """
        versus = self._versus
        extra: Info = {}
        was_over = versus.ended.nonzero()[0]
        if len(was_over) and self.autoreset_mode == AutoresetMode.DISABLED:
            raise UsageError(
                f"env {was_over[0]} has ended; reset it with reset(options={{'reset_mask': ...}})"
            )
        versus.step(actions)
        if len(was_over):
            versus.reset(was_over)
        outcome = versus.rewards.copy(), versus.terminated.copy(), versus.truncated.copy()
        if self.autoreset_mode == AutoresetMode.SAME_STEP and (ended := versus.ended).any():
            ids, final_obs = ended.nonzero()[0], np.full(self.num_envs, None, object)
            final_obs[ids] = np.fromiter(versus.observations[ids], object, len(ids))
            extra = {"final_obs": final_obs, "_final_obs": ended}
            extra |= {"final_info": self._info(ended), "_final_info": ended.copy()}
            versus.reset(ids)
        return versus.observations.copy(), *outcome, self._info() | extra

    def call(self, name: str, *args: object, **kwargs: object) -> tuple[Any, ...]:
        """Calls a method of each Environment, or reads an attribute that is not callable.

        If that moves an env, its opponents play on to the learner's next decision.

        Args:
            name: The method or attribute. "action_masks" gives the learner's present masks.
            *args: Passed to the method.
            **kwargs: Likewise.

        Returns:
            One result for each env.

        Raises:
            AttributeError: An env has no such name. An env's other errors are passed on too.
        """
        env, ids = self._versus.env, list(range(self.num_envs))
        if name == "render_mode":
            return (None,) * self.num_envs
        if name == "action_masks":
            return tuple(self._versus.masks.copy())
        try:
            is_method = callable(env.get_attr(name, 0)[0])
        except UsageError:  # A bound method travels with its env, which may not pickle.
            is_method = True
        if not is_method:
            return tuple(env.get_attr(name))
        return tuple(
            self._versus.change(
                ids, name, lambda: env.env_method(name, *args, indices=None, **kwargs)
            )
        )

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call(name)`, as in Gymnasium's own vector envs."""
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """Sets an attribute of each Environment.

        Args:
            name: The attribute.
            values: A list or tuple with a value for each env, or else one value for all.

        Raises:
            UsageError: The list has another length.
        """
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise UsageError(f"expected {self.num_envs} values, one for each env, not {len(each)}")

        def set_each() -> None:
            for env_id, value in enumerate(each):
                self._versus.env.set_attr(name, value, env_id)

        self._versus.change(list(range(self.num_envs)), None, set_each)

    def close_extras(self, **kwargs: object) -> None:
        """Stops the workers."""
        if hasattr(self, "_versus"):
            self._versus.close()
