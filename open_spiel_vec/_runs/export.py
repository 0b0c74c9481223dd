"""Writes a run's network for programs that have torch alone."""

import io
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export.graph_signature import InputKind

from open_spiel_vec._networks.base import Network, judged, of_movers, reward_scale
from open_spiel_vec._runs.folder import write_atomically
from open_spiel_vec._runs.policy import load_policy

_aten = torch.ops.aten
_MOVES = (_aten.to.device, _aten.to.dtype_layout, _aten._to_copy.default)


class _Exported(nn.Module):
    def __init__(self, network: Network, scale: float) -> None:
        super().__init__()
        self.network, self.scale = network, scale

    def forward(
        self, info_state: Tensor, legal_mask: Tensor, players: Tensor, memory: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits, values, kept = judged(self.network, info_state, players, memory)
        probabilities = logits.masked_fill(~legal_mask, -torch.inf).softmax(dim=1)
        outputs = probabilities, of_movers(values, players) * self.scale
        # `_follow_the_inputs` may replace the step that made the memory, but no output.
        return outputs if memory is None else (*outputs, kept.clone())


def _follow_the_inputs(program: torch.export.ExportedProgram) -> None:
    """Tracing writes "cpu" wherever code names a tensor's device, as `arange(device=...)` does.

    Each such tensor is sent on to the device of `info_state`, so that `.to(device)` works.
    """
    graph, signature = program.graph, program.graph_signature
    constants = {x.arg.name for x in signature.input_specs if x.kind == InputKind.CONSTANT_TENSOR}
    (info_state,) = graph.find_nodes(op="placeholder", target=signature.user_inputs[0])

    def moved(source: torch.fx.Node, dtype: torch.dtype) -> torch.fx.Node:
        anchor = graph.call_function(_aten.new_empty.default, (info_state, [0]), {"dtype": dtype})
        anchor.meta["val"] = info_state.meta["val"].new_empty(0, dtype=dtype)
        result = graph.call_function(_aten.type_as.default, (source, anchor))
        result.meta["val"] = source.meta["val"].to(dtype)
        return result

    for node in list(graph.nodes):
        if node.target == _aten._assert_tensor_metadata.default:
            graph.erase_node(node)
        elif node.op == "call_function":
            with graph.inserting_before(node):
                for each in node.all_input_nodes:
                    if each.name in constants or each.kwargs.get("device"):
                        node.replace_input_with(each, moved(each, each.meta["val"].dtype))
                if node.target in _MOVES:
                    node.replace_all_uses_with(moved(node.args[0], node.meta["val"].dtype))
                    graph.erase_node(node)
    program.graph_module.recompile()


def export(folder: Path, path: Path) -> None:
    policy = load_policy(folder)
    spec, rows = policy.spec, 2  # torch would take a batch of one for a constant.
    size = policy.network.memory_size
    example = (
        torch.zeros(rows, spec.info_state_size),
        torch.ones(rows, spec.num_actions, dtype=torch.bool),
        torch.zeros(rows, dtype=torch.int64),
        *([torch.zeros(rows, size)] if size else []),
    )
    # torch stores only contiguous weights faithfully.
    network = policy.network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    module = _Exported(network, reward_scale(spec)).eval().requires_grad_(False)
    shapes = [{0: torch.export.Dim("rows")}] * len(example)
    program, file = torch.export.export(module, example, dynamic_shapes=shapes), io.BytesIO()
    _follow_the_inputs(program)
    facts = {"game": policy.run.game, "observation_type": spec.observation_type}
    torch.export.save(program, file, extra_files=facts | {"memory_size": str(size)})
    write_atomically(path, file.getvalue())
