"""Brings an earlier checkpoint into today's form. Version 1 only lacks some groups."""

from typing import Any

import torch
from torch import Tensor

from open_spiel_vec._runs.record import Run
from open_spiel_vec._spiel import games

_Groups = dict[str, dict[str, Tensor]]
_ALPHAZERO_NETWORKS = {"mlp": "resnet", "conv": "conv_resnet"}
_PPO_HEADS = {
    "mlp": ["critic.4.weight", "critic.4.bias"],
    "conv": ["head.weight", "head.bias"],
    "residual": ["trunk.head.weight", "trunk.head.bias"],
    "table": ["outputs"],
}


def _value_the_other_seats(groups: _Groups, network: str, others: int) -> None:
    """PPO's heads valued only the mover. The outputs that they gain start at zero."""

    def widen(tensors: dict[str, Tensor], key: str) -> None:
        axis = int(network == "table")
        shape = [others if at == axis else size for at, size in enumerate(tensors[key].shape)]
        tensors[key] = torch.cat([tensors[key], tensors[key].new_zeros(shape)], dim=axis)

    heads = _PPO_HEADS[network]
    for name in groups.keys() & {"network", "policy", "magnet", "unfitted"}:
        for key in heads:
            widen(groups[name], key)
    adams = sorted(int(name[4:]) for name in groups if name.startswith("adam"))
    for index in adams[-len(heads) :]:  # The head's weights are the last that Adam trains.
        widen(groups[f"adam{index}"], "exp_avg")
        widen(groups[f"adam{index}"], "exp_avg_sq")


def _flatten_replay(replay: dict[str, Tensor]) -> None:
    """Its rows were laid out by move and env, since every env played from the start."""
    envs, recent = replay["seats"].shape[1], replay["recent"]
    for name in ("views", "masks", "seats", "actions", "weights", "targets"):
        replay[name] = replay[name].flatten(0, 1)
    replay["recent"] = recent.transpose(1, 2).flatten(0, 1)
    replay["recent_counts"] = torch.full((len(recent),), envs)
    replay["added"] = replay.pop("moves") * envs


def _from_version_2(facts: dict[str, Any], groups: _Groups) -> None:
    settings, algorithm = facts["settings"], facts.setdefault("algorithm", "ppo")
    network, is_ppo = settings["network"], algorithm == "ppo"
    del facts["info_state_shape"]
    groups.pop("random", None)  # An update's luck now follows from the step count.
    settings["observation_type"] = facts["observation_type"]
    options = {x: settings[x] for x in ("width", "depth", "swap_colours") if x in settings}
    if is_ppo:
        _value_the_other_seats(groups, network, games.load(facts["game"]).num_players() - 1)
        settings["merge_positions"] = network != "conv"
        settings["max_gradient_norm"] = 0.0 if network == "residual" else 0.5
        options = {"gain": 1.0} if network == "table" else options
    else:
        network = _ALPHAZERO_NETWORKS[network]
        facts["counters"]["episodes"] = 2 * settings["num_envs"]  # So that all its envs play on.
        if "replay" in groups:
            _flatten_replay(groups["replay"])
    facts |= {"preset": None, "network": network, "network_options": options}
    facts |= {"values_every_seat": not is_ppo, "discount": 1.0 if is_ppo else settings["gamma"]}


def _from_version_3(facts: dict[str, Any], groups: _Groups) -> None:
    """It took `swap_colours` in games in which that did nothing, and may now do something."""
    facts["network_seed"] = facts["seed"]
    if facts["network"] in ("resnet", "conv_resnet") and "view_order" not in groups["policy"]:
        facts["network_options"]["swap_colours"] = False


def upgraded(version: int, facts: dict[str, Any], groups: _Groups) -> Run:
    """It changes `groups` in place."""
    if version < 3:
        _from_version_2(facts, groups)
    if version < 4:
        _from_version_3(facts, groups)
    return Run(**facts)
