"""The network that lookahead runs in C++: features, a wide layer, a narrow one, and values."""

import operator
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import pyspiel
import torch
from torch import Tensor, nn
from torch.nn import functional

from open_spiel_vec import Spec, UnsupportedGameError
from open_spiel_vec._networks import features
from open_spiel_vec._networks.base import Network, by_seat, of_seat, quiet, reward_scale, scaled
from open_spiel_vec._networks.luck import Luck
from open_spiel_vec._networks.patterns import Board, Patterns
from open_spiel_vec._networks.symmetries import Symmetries
from open_spiel_vec.search import _lookahead
from open_spiel_vec.search._lookahead import Rivalry, Stakes

_BLOCK = 32  # games/nets/layers.h works on so many units of the narrow layer at once.
_WIDE = 256  # From this width on, one block would hold the network back.
_MOST_NAMED_ACTIONS = 256
_OFTEN_FORCED = 0.15
_FIRST_SPREAD = _FIRST_GAIN = 0.1  # With wilder scores, every move would look like a capture.


class Incremental(Network):
    """It judges a position for its mover. Where chance is to move, it judges it for the seat that
    has just played, and a further feature says so. It also names that seat's action, if the
    tensor may not show it. Elsewhere that would only add noise to the order of the moves.

    Its policy imitates the search, for those who have only a tensor. The search does not use it.
    """

    entries: Tensor
    lows: Tensor
    highs: Tensor
    kinds: Tensor
    kind_shares: Tensor
    heights: Tensor
    orders: Tensor
    action_names: Tensor
    contexts: Tensor
    are_alike: Tensor
    gain: Tensor
    spread: Tensor

    def __init__(
        self,
        spec: Spec,
        game: pyspiel.Game,
        symmetries: Symmetries,
        view_swap: Symmetries | None,
        goal: float,
        board: Board | None,
        width: int = 128,
    ) -> None:
        super().__init__()
        if reason := _lookahead.why_unsuited(game):
            raise UnsupportedGameError(f"cannot look ahead in {game}: {reason}")
        if spec.num_players == 1:  # It can keep to one corner, and then has far less to learn.
            symmetries = Symmetries(symmetries.views[:1], symmetries.actions[:1])
        self.stakes, self._symmetries = Stakes.of(game)._replace(goal=goal), symmetries
        self._largest_utility = reward_scale(spec)
        self.muon_pace = 3 if self.stakes.is_squashed else 10
        orders = np.tile(np.arange(spec.info_state_size), (spec.num_players, 1))
        actions = np.tile(np.arange(spec.num_actions), (spec.num_players, 1))
        if view_swap:
            orders[1], actions[1] = view_swap.views, view_swap.actions.argsort()
        views, seats, is_forced, returns = features.sample(game, spec)
        self._follows_forced_moves = bool(is_forced.mean() > _OFTEN_FORCED)
        views[seats == 1] = views[seats == 1][:, orders[-1]]
        chosen = features.choose(views, spec.info_state_shape, symmetries)
        self._hides_actions = bool(game.max_chance_outcomes()) and features.hides_actions(
            game, spec
        )
        names_actions = self._hides_actions and spec.num_actions <= _MOST_NAMED_ACTIONS
        contexts = len(chosen.entries) + actions * names_actions
        usual = np.abs(returns - self.stakes.offset).max(initial=0) / self.stakes.scale or 1
        buffers = chosen._asdict() | {"orders": orders, "action_names": actions}
        buffers |= {"contexts": contexts, "spread": _FIRST_SPREAD}
        # Where the largest utility is rare, a step of the optimizer must move values less far.
        buffers["gain"] = np.float32(np.clip(2 * usual, 0.01, 1))
        heads = 1 if view_swap else spec.num_players
        are_alike = heads > 1 and features.is_from_own_side(game, spec, chosen.entries)
        for name, value in (buffers | {"are_alike": are_alike}).items():
            self.register_buffer(name, torch.tensor(value))

        self.own = nn.Parameter(0.1 * torch.randn(contexts.max() + 1, width))
        # Each feature's weights also take a part from its kind and from its entry, so that what is
        # learnt of one serves the others.
        self.of_kind = nn.Parameter(torch.zeros(chosen.kinds.max() + 1, width))
        counts = len(np.unique(chosen.entries[chosen.heights != 0]))
        self.of_entry = nn.Parameter(torch.zeros(counts + 1, width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.patterns = Patterns(views, spec.info_state_shape, chosen, width, board)
        self._narrow = _BLOCK * (2 if width >= _WIDE else 1)
        self.hidden = nn.Linear(width, heads * self._narrow)
        for weights in self.hidden.parameters() if are_alike else ():
            weights.data = torch.cat([weights.data[: self._narrow] / 2] * heads)
        self.output = nn.Linear(self._narrow, self.stakes.outputs)
        scaled(self.output, _FIRST_GAIN)
        nn.init.zeros_(self.output.bias)
        self.policy_hidden = nn.Linear(width, heads * _BLOCK)
        self.policy_head = quiet(nn.Linear(_BLOCK, spec.num_actions))
        outcomes = game.max_chance_outcomes()
        self.luck = Luck(width, heads, self.stakes.outputs, outcomes) if outcomes > 1 else None
        self.freedom = nn.Linear(self._narrow, 1)

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *more: Any) -> None:
        """Stored features hold, even where another sample of the game would give others."""
        names = *features.Features._fields, "own", "of_kind", "of_entry"
        for name in (*names, *self.patterns.state_dict(prefix="patterns.")):
            own, stored = operator.attrgetter(name)(self), state.get(prefix + name)
            if stored is not None and stored.shape[1:] == own.shape[1:]:
                own.data = own.new_empty(stored.shape)
        super()._load_from_state_dict(state, prefix, *more)

    def muon_parameters(self) -> list[nn.Parameter]:
        """In the first layer, Muon gains with rewards on the way, and loses in other games."""
        first = [] if self.stakes.is_squashed else [self.own]
        return [cast(nn.Parameter, self.hidden.weight), *first]

    def table(self) -> Tensor:
        """Each feature's weights in the first layer."""
        shared = self.of_kind.index_select(0, self.kinds) * self.kind_shares[:, None]
        if len(self.of_entry) > 1:
            has_height = self.heights != 0
            is_new = torch.diff(self.entries, prepend=self.entries[:1] - 1) != 0
            counted = (is_new & has_height).cumsum(0) * has_height
            shared = shared.addcmul(self.of_entry.index_select(0, counted), self.heights[:, None])
        return self.own + functional.pad(shared, (0, 0, 0, len(self.own) - len(shared)))

    def units(self, of_features: Tensor, of_patterns: Tensor) -> Tensor:
        """The wide layer, from the sums of both tables' rows."""
        rest = of_features.shape[1] - of_patterns.shape[1]
        return functional.pad(of_patterns, (0, rest)).add_(of_features).add_(self.bias).relu_()

    def _second_layer(self) -> list[Tensor]:
        """Seats that see alike share most of it, or one may learn to play and the other to lose."""
        by_head = [each.unflatten(0, (-1, self._narrow)) for each in self.hidden.parameters()]
        if len(by_head[0]) > 1:
            by_head = [each + each.mean(dim=0) * self.are_alike for each in by_head]
        return [each.flatten(0, 1) for each in by_head]

    def narrow(self, units: Tensor, viewers: Tensor) -> Tensor:
        of_all = functional.linear(units, *self._second_layer())
        return of_seat(of_all, viewers, self._narrow).relu()

    def scores(self, narrow: Tensor) -> Tensor:
        """With the viewer's first. games/nets/judge.h says what a score is."""
        return self.output(narrow) * self.gain

    def logits(self, units: Tensor, viewers: Tensor) -> Tensor:
        """By the actions' names, which are those of the first seat."""
        return self.policy_head(of_seat(self.policy_hidden(units), viewers, _BLOCK).relu())

    def _units(self, views: Tensor, viewers: Tensor, actions: Tensor | None = None) -> Tensor:
        seen = views.gather(1, self.orders[:, self.entries][viewers])
        table = self.table()
        is_on = (seen >= self.lows) & (seen < self.highs)
        sums = is_on.to(table.dtype) @ table[: len(self.lows)]
        if actions is not None:
            sums = sums + table[self.contexts[viewers, actions]] * (actions >= 0)[:, None]
        return self.units(sums, self.patterns(is_on))

    def _values(self, units: Tensor, viewers: Tensor) -> Tensor:
        values, stakes = self.scores(self.narrow(units, viewers)), self.stakes
        values = values.tanh() if stakes.is_squashed else values
        if stakes.kind == Rivalry.DUEL:
            values = torch.cat([values, -values], dim=1)
        values = stakes.offset + stakes.scale * values.expand(-1, stakes.players)
        return by_seat(values / self._largest_utility, viewers)

    def values(self, views: Tensor, viewers: Tensor, actions: Tensor | None = None) -> Tensor:
        """What C++ computes. Where chance is to move, `actions` has the viewer's last, else -1."""
        return self._values(self._units(views, viewers, actions), viewers)

    def forward(self, info_state: Tensor, players: Tensor) -> tuple[Tensor, Tensor]:
        units = self._units(info_state, players)
        logits = self.logits(units, players).gather(1, self.action_names[players])
        return logits, self._values(units, players)

    def renamings(self) -> tuple[np.ndarray, np.ndarray]:
        """What the features [K, F] and each seat's actions [K, P, A] become under K symmetries."""
        entries, lows = self.entries.cpu().numpy(), self.lows.cpu().numpy()
        found, moves, contexts = [], [], len(self.own) - len(entries)
        for views, actions in zip(*self._symmetries, strict=True):
            if (names := features.renamed(entries, lows, views)) is not None:
                last = actions.argsort() if contexts > 1 else np.zeros(1, int)
                found.append(np.concatenate([names, len(entries) + last]))
                moves.append(actions.argsort()[self.action_names.cpu().numpy()])
        return np.array(found, np.int32), np.array(moves)

    def compiled_features(self) -> Any:
        lists = {name: getattr(self, name).tolist() for name in ("lows", "highs", "contexts")}
        lists |= {name: each.tolist() for name, each in self.patterns.named_buffers()}
        sizes = {"count": len(self.own), "tensor_size": self.orders.shape[1]}
        entries = self.orders[:, self.entries].tolist()
        return _lookahead.compiled().Inputs(SimpleNamespace(entries=entries, **lists, **sizes))

    @torch.no_grad()
    def compiled(self, discount: float, known: Any = None) -> Any:
        """A copy in C++. `known` is an earlier result of `compiled_features`."""
        first = self.table(), self.patterns.table(), self.bias
        second = self._second_layer()
        third = self.output.weight * self.gain, self.output.bias * self.gain
        return _lookahead.compiled().Model(
            known or self.compiled_features(),
            [each.detach().float().cpu().numpy() for each in (*first, *second, *third)],
            self.stakes._replace(discount=discount),
            float(self.spread),
            self._follows_forced_moves,
            self._hides_actions,
        )
