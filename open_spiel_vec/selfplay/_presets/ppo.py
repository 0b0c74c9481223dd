"""PPO's tuned numbers. docs/selfplay.md says which games get which preset."""

from open_spiel_vec._networks.base import reward_scale
from open_spiel_vec._spiel import games, traits
from open_spiel_vec._tuned.tuning import Values, with_network
from open_spiel_vec.selfplay._presets.task import SHORT, Family, Task

_BRIEF = 40  # Moves. In longer games, few positions come up twice.
_REMEMBERED = 32  # A seat's decisions.


def _network(task: Task) -> Values:
    if not task.is_on_board:
        return with_network("mlp", width=128)
    sizes = {"num_envs": 128, "batch_steps": 4096, "epochs": 1, "minibatches": 16}
    # Convolutions want a steady count of rows.
    return with_network("conv", width=32) | {"merge_positions": False, **sizes}


def _open_game(task: Task) -> Values:
    """Short games get more entropy: a player who only meets good moves cannot punish bad ones."""
    length = max(40, task.length)
    entropy = max(0.02, 20 / length)
    return _network(task) | {
        "normalize_advantages": True,
        "gamma": 1 - 2 / length,
        "gae_lambda": min(0.95, 1 - 12 / length),
        "entropy_start": entropy,
        "entropy_end": 0.6 * entropy,
    }


def _few_moves(task: Task) -> Values:
    """Where the actions are not cells, dense layers learn more in a second than convolutions."""
    sizes = {"width": 128, "depth": 1, "swap_colours": task.swaps_colours}
    network = with_network("resnet", **sizes, learning_rate=4e-3, max_gradient_norm=0.0)
    return _open_game(task) | network | {"num_envs": 512, "minibatches": 4}


def _short_game(task: Task) -> Values:
    tuned = {"entropy_start": 0.4, "entropy_end": 0.3, "minibatches": 8, "learning_rate": 3e-3}
    return _network(task) | tuned


def _bluffing(task: Task) -> Values:
    """The last policy cycles round the equilibrium, so it is held back and averaged."""
    return _network(task) | {
        "batch_steps": int(min(4096 if task.is_on_board else 8192, 8192 * task.depth)),
        "epochs": 1 if task.is_on_board else 2,
        "gae_lambda": 0.7 if task.length < SHORT else 0.95,
        "entropy_start": 0.012,
        "entropy_end": 0.002,
        "barrier": 0.003 * task.depth,  # A deeper tree has more rare lines to keep in play.
        "magnet": 0.04 / task.depth,
        "average_from": 0.2,
    }


def _bluffing_table(task: Task) -> Values:
    numbers = {
        "epochs": 1,
        "minibatches": 4,
        "learning_rate": 5e-3,
        "momentum": 0.0,  # It lags, and so widens the circles.
        "cool_after": 2e6,  # Large steps get a short run far, but their noise spoils a long one.
        "num_envs": 2048,
        "gae_lambda": 0.8,
        "fade_after": 5e6,
        "magnet": 0.02 / task.depth**3,
    }
    tables = with_network("table", **numbers) | with_network("symmetric_table", **numbers)
    return _bluffing(task) | tables


def _bluffing_large(task: Task) -> Values:
    """Too many positions for an average, so the policy itself must settle."""
    network = with_network("mlp", width=128)
    if reward_scale(task.spec) != 1:  # The numbers below suit returns of about the largest size.
        network = with_network("scaled_mlp", width=128) | {"normalize_advantages": True}
    return network | {
        "num_envs": 2048,
        "batch_steps": 4096,
        "fade_after": 5e5,
        "epochs": 1,
        "learning_rate": 5e-3,
        "momentum": 0.5,
        "max_gradient_norm": 0.0,
        "gae_lambda": 0.8,
        "natural_gradient": True,
        "entropy_start": 0.2,
        "entropy_end": 0.003,
        "barrier": 0.033,
        "barrier_end": 0.0,
        "magnet": 0.2,
        "magnet_drift": 0.04,
        "average_from": 0.88,
    }


def _large_game(task: Task) -> Values:
    """No position comes up twice, so a step is worth more than a second pass over an old one."""
    is_team = traits.is_cooperative(task.game)  # A discount keeps it from putting off its goal.
    is_contest = traits.is_scored_contest(task.game) and task.game.utility_sum() is None
    width = 128 if task.spec.num_actions < 2**15 else 32  # Or saving the last layer takes seconds.
    return with_network("scaled_mlp", width=width, learning_rate=4e-3, max_gradient_norm=0.0) | {
        "merge_positions": False,
        "skip_forced": True,
        "num_envs": 256,  # Few envs take many steps, so that a result reaches the early moves.
        "fade_after": 3e6,
        "epochs": 1,
        "minibatches": 8,
        "gamma": 1.0 if traits.pays_at_end(task.game) and not is_team else 0.99,
        "gae_lambda": 0.8,
        "normalize_advantages": True,  # The largest utility may be rare.
        "entropy_start": 0.05,
        "entropy_end": 0.01,
        "barrier": 0.02,  # Or seats that cannot yet play a hand learn never to bid, and stay so.
        "barrier_end": 0.0,
        # For its own score alone, a side would not trouble to spoil the others'.
        "rivalry": float(is_contest and games.has_secrets(task.game)),
    }


def _team(task: Task) -> Values:
    return _network(task) | {"normalize_advantages": True, "gamma": 0.99, "num_envs": 256}


def _signalling(task: Task) -> Values:
    numbers = {"learning_rate": 4e-3, "max_gradient_norm": 0.0, "value_weight": 300.0}
    return _team(task) | {
        **with_network("residual", width=128, **numbers),
        "merge_positions": False,
        "num_envs": 512,
        "batch_steps": 4096,
        "epochs": 1,
        "minibatches": 2,
        "cool_after": 4e6,  # The noise of large steps holds a long run back.
        "gamma": 0.97,
        "gae_lambda": 0.8,
        "entropy_end": 0.005,
        "first_penalty": 1.0,  # Losing the whole score would teach never to take a risk.
    }


def _exploiter(task: Task) -> Values:
    return _network(task) | {"entropy_start": 0.012, "entropy_end": 0.0, "epochs": 2}


def _exploiter_table(task: Task) -> Values:
    return _exploiter(task) | with_network(
        "table", epochs=1, minibatches=4, gae_lambda=0.85, entropy_start=0.008, barrier=0.0003
    )


def for_memory(task: Task, values: Values, is_learnt: bool) -> Values:
    """Fewer envs play on for longer in a batch, since gradients reach back only within one."""
    steps, envs = values["batch_steps"], values["num_envs"]
    assert isinstance(steps, int) and isinstance(envs, int)
    stretch = min(2 * task.length, _REMEMBERED * task.spec.num_players)
    envs = min(envs, max(8, steps // stretch)) if is_learnt else envs
    unused = "merge_positions", "skip_forced", "natural_gradient"
    return {"num_envs": envs, **dict.fromkeys(unused, False)}


def _choose(task: Task) -> str:
    game = task.game
    if traits.is_cooperative(game):
        keeps_score = traits.is_turn_based(game) and not traits.pays_at_end(game)
        must_signal = game.num_players() > 1 and games.has_secrets(game)
        if keeps_score and must_signal:
            return "signalling"
        return "large_game" if task.length > _BRIEF else "team"
    if task.faces_frozen:
        return "exploiter_table" if task.fits_table else "exploiter"
    if traits.needs_bluffing(game):
        if task.fits_table:
            return "bluffing_table" if task.depth == 1 else "bluffing"
        if task.length > _BRIEF or (game.num_players() > 2 and task.length > 1):
            return "large_game"
        return "bluffing_large" if traits.is_turn_based(game) else "bluffing"
    if task.is_on_board and task.spec.num_actions <= max(task.spec.info_state_shape[1:]):
        return "few_moves"
    return "short_game" if task.length < SHORT else "open_game"


FAMILY = Family(
    _choose,
    {
        "open_game": _open_game,
        "few_moves": _few_moves,
        "short_game": _short_game,
        "bluffing": _bluffing,
        "bluffing_table": _bluffing_table,
        "bluffing_large": _bluffing_large,
        "large_game": _large_game,
        "team": _team,
        "signalling": _signalling,
        "exploiter": _exploiter,
        "exploiter_table": _exploiter_table,
    },
)
