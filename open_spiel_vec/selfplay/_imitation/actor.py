"""Reads recorded games into packed rows, one game at a time. It takes the place of play."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
from tqdm import tqdm

from open_spiel_vec import Spec, UsageError, _outside
from open_spiel_vec._networks.base import Network
from open_spiel_vec._outside import Fault, Recorded
from open_spiel_vec._runs import folder
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec.errors import warn
from open_spiel_vec.selfplay import _algorithm
from open_spiel_vec.selfplay._imitation.record import Record, row_type
from open_spiel_vec.selfplay._imitation.settings import Settings

_LONG_GAME = 30  # Two that are so long and equal are copies. Shorter ones may be equal by luck.
_BYTES_BETWEEN_CHECKS = 2**26


def _rows(recorded: Recorded, spec: Spec) -> np.ndarray:
    state, actions, moves = recorded.start.clone(), iter(recorded.actions), []
    tensor = getattr(state, f"{spec.observation_type}_tensor")
    final = np.array(recorded.returns or [np.nan] * spec.num_players)
    for first in actions:
        turn = {state.current_player(): first}
        if is_joint := state.is_simultaneous_node():
            turn = {seat: next(actions) if seat else first for seat in range(spec.num_players)}
        for seat, action in turn.items():
            if seat >= 0 and (legal := state.legal_actions(seat)):
                mask = np.zeros(spec.num_actions, bool)
                mask[legal] = True
                view = spec.pack(np.array([tensor(seat)], np.float32))[0]
                bits = np.packbits(mask, bitorder="little")
                moves.append((view, bits, seat, action, final - state.returns()))
        state.apply_actions(list(turn.values())) if is_joint else state.apply_action(first)
    return np.array(moves, row_type(spec))


def _part(actions: list[int], number: int, held_out: float) -> int:
    """It depends on no seed, so that a later run holds the same games out."""
    key = [*actions] if len(actions) >= _LONG_GAME else [*actions, number]
    luck = np.random.default_rng(zlib.crc32(str(key).encode())).random()
    return int(luck < held_out) + int(luck < held_out / 2)


class Actor(_algorithm.Actor[Record]):
    """Every rank holds all the rows. A resumed run reads its files again."""

    def __init__(self, network: Network, settings: Settings, setup: _algorithm.Setup) -> None:
        super().__init__(network, settings, setup)
        parts, games, skipped, first = [bytearray() for _ in range(3)], [0] * 3, 0, ""
        log, room = setup.folder / "skipped_games.txt", _BYTES_BETWEEN_CHECKS
        if setup.ranks.is_first:
            log.unlink(missing_ok=True)
        is_hidden = None if setup.shows_progress else True  # None is: unless on a terminal.
        for each in tqdm(self._read(), "Reading", unit=" games", leave=False, disable=is_hidden):
            setup.ranks.pulse()
            if isinstance(each, Fault):
                line = " ".join(f"{each.place}: {each.cause}".splitlines())
                skipped, first = skipped + 1, first or line
                if setup.ranks.is_first:
                    with folder.writing(log), log.open("ab") as file:
                        file.write(f"{line}\n".encode(errors="backslashreplace"))
                continue
            part, rows = each
            parts[part] += rows.tobytes()
            games[part], room = games[part] + 1, room - rows.nbytes
            if room < 0:
                room = _BYTES_BETWEEN_CHECKS
                purpose = f"the records after the first {sum(games):,} games"
                _algorithm.require_memory(4 * room * setup.ranks.count, purpose)
        if not any(parts):
            raise UsageError(f"the records hold no move to learn from. {first}".strip())
        if not parts[0]:  # They are too few to hold any out.
            parts, games = [parts[1] + parts[2], bytearray(), bytearray()], [sum(games), 0, 0]
        if skipped and setup.ranks.is_first:
            warn(f"skipped {skipped:,} of the games, which {log} lists. The first is {first}")
        taught, choosing, reporting = (np.frombuffer(x, row_type(setup.spec)) for x in parts)
        self._record = Record(taught, choosing, reporting)
        self.remark = (
            f"\nRecords: {sum(games):,} games with {sum(map(len, self._record[:3])):,} moves. "
            f"{sum(games[1:]):,} of those games are held out. {skipped:,} more were skipped."
        )

    def _read(self) -> Iterator[tuple[int, np.ndarray] | Fault]:
        """Each game's part of the record, and its rows."""
        setup, held_out = self.setup, cast(Settings, self.settings).held_out
        for path in _outside.files_in(map(Path, setup.run.records), setup.game):
            try:
                for number, each in enumerate(_outside.read_games(path, setup.game)):
                    if isinstance(each, Fault):
                        yield each
                    else:
                        yield _part(each.actions, number, held_out), _rows(each, setup.spec)
            except UsageError as error:  # Collections often have a file for each game.
                yield Fault(str(path), str(error))

    def play(self, most_steps: float, is_late: Callable[[], bool]) -> Record:
        steps = int(min(self.settings.batch_steps, most_steps))
        self.tally.add({"steps": len(self.setup.ranks.share(steps))})
        return self._record._replace(steps=steps)

    def state(self) -> Groups:
        return {}

    def restore(self, by_rank: list[Groups]) -> None:
        pass

    def close(self) -> None:
        pass
