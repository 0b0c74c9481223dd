"""A Gymnasium VectorEnv in which one learner plays against opponents."""

from typing import Any

import numpy as np

from open_spiel_vec import Spec, UsageError
from open_spiel_vec._extras import needs_extra
from open_spiel_vec.adapters._versus import Versus

with needs_extra("gymnasium"):
    from gymnasium import spaces
    from gymnasium.vector import AutoresetMode, VectorEnv, utils

__all__ = ["GymnasiumVectorEnv"]

Info = dict[str, Any]


def spaces_of(spec: Spec) -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(spec.low.copy(), spec.high.copy()), spaces.Discrete(spec.num_actions)


def _mode(given: Any) -> AutoresetMode:
    for mode in AutoresetMode:
        if given in (mode, mode.value, mode.name.lower()):
            return mode
    names = [mode.name.lower() for mode in AutoresetMode]
    raise UsageError(f"autoreset must be an AutoresetMode or one of {names}, not {given!r}")


class GymnasiumVectorEnv(VectorEnv):
    """Observations are the learner's flat tensors; `info` holds "action_mask" and "seat".

    Args:
        game: What `make` takes.
        opponent: "random", a function from (observations, masks) to actions, or a function from a
            player id to a `pyspiel.Bot`.
        seat: The learner's player id, or "random" for a new draw in each episode.
        autoreset: "next_step", "same_step" or "disabled". `autoreset_mode` is Gymnasium's name.
        **options: Passed on to `make`.
    """

    def __init__(
        self,
        game: Any,
        num_envs: int | None = None,
        *,
        opponent: Any = "random",
        seat: int | str = "random",
        autoreset: str | AutoresetMode = "next_step",
        autoreset_mode: str | AutoresetMode | None = None,
        **options: Any,
    ) -> None:
        self.autoreset_mode = _mode(autoreset_mode or autoreset)
        self._versus = Versus(game, num_envs, opponent, seat, options)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self.num_envs = len(self._versus.env)
        self.single_observation_space, self.single_action_space = spaces_of(self._versus.env.spec)
        self.observation_space = utils.batch_space(self.single_observation_space, self.num_envs)
        self.action_space = utils.batch_space(self.single_action_space, self.num_envs)

    def _info(self, present: np.ndarray | None = None) -> Info:
        present = np.ones(self.num_envs, bool) if present is None else present
        return {
            "action_mask": self._versus.masks.copy(),
            "_action_mask": present.copy(),
            "seat": self._versus.seats.copy(),
            "_seat": present.copy(),
        }

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        """`options["reset_mask"]`, a bool for each env, resets those envs alone."""
        ids = None
        if options is not None and "reset_mask" in options:
            mask = np.asarray(options["reset_mask"])
            if mask.shape != (self.num_envs,) or mask.dtype != bool:
                raise UsageError(f"reset_mask must be a bool array of shape ({self.num_envs},)")
            ids = mask.nonzero()[0]
        if isinstance(seed, list | tuple):  # Gymnasium's own envs take a seed each.
            given = [each for each in seed if each is not None]
            seed = int(np.random.SeedSequence(given).generate_state(1)[0]) if given else None
        self._versus.reset(ids, seed)
        super().reset(seed=None if seed is None else int(seed))
        return self._versus.views.copy(), self._info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        versus, extra = self._versus, {}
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
            final_obs[ids] = np.fromiter(versus.views[ids], object, len(ids))
            extra = {"final_obs": final_obs, "_final_obs": ended}
            extra |= {"final_info": self._info(ended), "_final_info": ended.copy()}  # type: ignore[dict-item]
            versus.reset(ids)
        return versus.views.copy(), *outcome, self._info() | extra

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_versus"):
            self._versus.env.close()
