"""A user's network is the same network when it is copied or loaded, or else it is refused."""

import numpy as np
import pytest
from helpers import needs_build
from training import SEARCHING, SMALL, torch

from open_spiel_vec import UsageError, selfplay

pytestmark = pytest.mark.usefixtures("quick")
VIEWS, SEATS = torch.eye(27), torch.zeros(27, dtype=torch.int64)


def holding(prepare, use=lambda self, views: self.body(views)):
    class Holder(selfplay.Network):
        def __init__(self, spec):
            super().__init__()
            self.body = torch.nn.Linear(27, 11)
            prepare(self)

        def forward(self, info_state, players):
            return use(self, info_state).split([9, 2], dim=1)

    return Holder


def shuffled(self, views):
    return self.body(views[:, self.order])


def centred(self, views):
    if self.training:
        self.mean = views.mean(dim=0)
    return self.body(views - self.mean)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda self: setattr(self, "order", torch.randperm(27)),
        lambda self: self.register_buffer("order", torch.randperm(27), persistent=False),
    ],
)
def test_luck_from_torch_is_the_same_when_it_is_loaded(prepare, tmp_path):
    kind, seen = holding(prepare, shuffled), []
    options = SMALL | {"steps": 64, "network": kind, "on_update": lambda x: seen.append(x.network)}
    selfplay.train("tic_tac_toe", tmp_path / "old", seed=1, **options)
    selfplay.train(out=tmp_path / "new", init=tmp_path / "old", seed=2, learning_rate=0, **options)
    for name in "old", "new":
        loaded = selfplay.load_policy(tmp_path / name, network=kind).network
        torch.testing.assert_close(loaded(VIEWS, SEATS), seen[0](VIEWS, SEATS))


@pytest.mark.parametrize(
    ("prepare", "use", "words"),
    [
        (lambda x: setattr(x, "order", np.random.permutation(27)), shuffled, "leave out order"),
        (lambda x: x.register_buffer("mean", torch.zeros(27), False), centred, "leave out mean"),
        (lambda x: setattr(x, "mean", 0), centred, "leave out mean"),
        (lambda x: setattr(x, "f", lambda y: x.body(y)), lambda x, y: x.f(y), "through f"),
        (lambda x: setattr(x, "f", [lambda y: x.body(y)]), lambda x, y: x.f[0](y), "through f"),
        pytest.param(
            lambda x: setattr(x, "f", torch.compile(x.body.forward, backend="eager")),
            lambda x, y: x.f(y),
            "through f",
            marks=pytest.mark.long,
        ),
    ],
)
def test_what_a_copy_or_a_checkpoint_would_lose_is_named(prepare, use, words, tmp_path):
    with pytest.raises(UsageError, match=words):
        selfplay.train("tic_tac_toe", tmp_path / "run", network=holding(prepare, use), steps=8)
    assert not (tmp_path / "run").exists()


def test_a_harmless_function_passes_and_a_shared_module_is_left_alone(tmp_path):
    shared = torch.nn.Linear(27, 11)
    kind = holding(lambda x: setattr(x, "body", shared) or setattr(x, "f", abs))
    before = shared.weight.clone()
    selfplay.train("tic_tac_toe", tmp_path, network=kind, steps=64, learning_rate=0, **SMALL)
    assert shared.weight.equal(before)


def test_extra_state_is_kept_if_it_is_a_tensor_and_else_refused(tmp_path):
    class Counting(holding(lambda self: setattr(self, "count", torch.zeros(1)))):
        def forward(self, *inputs):
            self.count = self.count + self.training
            return super().forward(*inputs)

        def get_extra_state(self):
            return self.count

        def set_extra_state(self, state):
            self.count = state

    options = SMALL | {"network": Counting, "steps": 64, "epochs": 1, "minibatches": 3}
    selfplay.train("tic_tac_toe", tmp_path, **options)
    assert selfplay.load_policy(tmp_path, network=Counting).network.count == 3
    Counting.get_extra_state = lambda self: {"version": 1}
    with pytest.raises(UsageError, match="get_extra_state"):
        selfplay.train("tic_tac_toe", tmp_path / "other", **options)


@pytest.mark.parametrize("options", [SMALL, pytest.param(SEARCHING, marks=needs_build)])
@pytest.mark.parametrize("low", [-1e8, -torch.inf])
def test_it_may_rule_out_the_illegal_actions_itself(low, options, tmp_path):
    def masked(self, views):
        is_taken = torch.nn.functional.pad(views[:, :9] == 0, (0, 2))
        return self.body(views).masked_fill(is_taken, low)

    for name, kind in {"plain": holding(bool), "masked": holding(bool, masked)}.items():
        selfplay.train("tic_tac_toe", tmp_path / name, network=kind, steps=128, **options)
    plain, own = (selfplay.load_policy(tmp_path / x, network=kind) for x in ("plain", "masked"))
    torch.testing.assert_close(own.network.state_dict(), plain.network.state_dict())
