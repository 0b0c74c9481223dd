"""An outside engine as a player."""

import concurrent.futures
import dataclasses
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

import numpy as np
import pyspiel

from open_spiel_vec import BatchEnv, UsageError
from open_spiel_vec._outside.process import Process
from open_spiel_vec._outside.uci import LIMITS, UciClient
from open_spiel_vec._players.kinds import Player, seed_from
from open_spiel_vec._players.turns import Decisions
from open_spiel_vec._system import arguments, machine
from open_spiel_vec._system.extras import needs_extra

GAMES = {"gtp": ("go", "hex"), "uci": ("chess",)}
_TIMEOUT = 120.0
Command = Sequence[str | os.PathLike[str]]


@dataclasses.dataclass
class Engine:
    """How to start one. It holds no process, so it can be pickled and used many times."""

    protocol: Literal["gtp", "uci"]
    command: list[str]
    timeout: float
    options: dict[str, object]


def _engine(
    protocol: Literal["gtp", "uci"], command: Command, timeout: object, options: dict[str, object]
) -> Engine:
    is_list = isinstance(command, list | tuple)
    if not (is_list and command and all(isinstance(x, str | os.PathLike) for x in command)):
        raise UsageError(f"an engine's command must be a list of words, not {command!r}")
    if not (seconds := arguments.seconds("timeout", timeout)):
        raise UsageError("timeout must be above zero")
    for name in options.keys() & LIMITS:
        options[name] = arguments.integer(name, options[name], 1)
    return Engine(protocol, [os.fspath(word) for word in command], seconds, options)


def gtp(command: Command, *, timeout: float = _TIMEOUT) -> Engine:
    """An engine for go or hex, as a player. Whatever plays it starts and ends its processes.

    Args:
        command: A list of words, such as `["gnugo", "--mode", "gtp"]`. No shell reads them.
        timeout: The seconds that it may take to start, and for each move.
    """
    return _engine("gtp", command, timeout, {})


def uci(command: Command, *, timeout: float = _TIMEOUT, **options: object) -> Engine:
    """An engine for chess, as a player. Whatever plays it starts and ends its processes.

    Args:
        command: A list of words, such as `["stockfish"]`. No shell reads them.
        timeout: The seconds that it may take to start, and for each move beyond `movetime`.
        **options: `nodes`, `depth` and `movetime` limit each move: 100 milliseconds by default.
            The others are the engine's own, with underscores for spaces, as in `Skill_Level=0`.
    """
    return _engine("uci", command, timeout, options)


def is_engine(given: object) -> bool:
    return (
        given.startswith(("gtp:", "uci:")) if isinstance(given, str) else isinstance(given, Engine)
    )


def parse(word: str) -> Engine:
    """The last words may be keywords, as NAME=VALUE."""
    protocol: Literal["gtp", "uci"] = "gtp" if word.startswith("gtp") else "uci"
    try:  # Windows has backslashes in its paths.
        words = shlex.split(word[4:].replace(os.sep, "/"))
    except ValueError as error:
        raise UsageError(f"cannot split {word!r} into words: {error}") from None
    keyword = "(timeout)=(.*)" if protocol == "gtp" else r"(\w[\w ]*)=(.*)"
    options: dict[str, object] = {}
    while words and (found := re.fullmatch(keyword, words[-1])):
        name, value = found.groups()
        is_number = name in (*LIMITS, "timeout") and re.fullmatch(r"\d+(\.\d+)?", value)
        typed = (int(value) if value.isdigit() else float(value)) if is_number else value
        options, words = {name: typed} | options, words[:-1]
    return _engine(protocol, words, options.pop("timeout", _TIMEOUT), options)


class _Client(Protocol):
    def move(self, state: pyspiel.State, seed: int) -> int | None:
        """None resigns."""


class Outside(Player):
    """Each process serves many envs, so it is told the whole game before each move."""

    needs_game = True
    forbids_repeats = False

    def __init__(self, engine: Engine) -> None:
        self._engine, self.most_processes = engine, machine.usable_cores()
        options = [f"{name}={value}" for name, value in engine.options.items()]
        self.name = f"{engine.protocol}:{shlex.join([*engine.command, *options])}"
        self._processes: list[Process] = []
        self._clients: list[_Client] = []

    def sit(self, env: BatchEnv, game: pyspiel.Game | None) -> None:
        super().sit(env, game)
        known = GAMES[self._engine.protocol]
        if not game or game.get_type().short_name not in known:
            raise UsageError(
                f"{self.name} can play {' or '.join(known)}, not {game or 'these envs'}"
            )
        self.close()
        self.resigned, self.forbids_repeats = frozenset(), game.get_type().short_name == "go"
        self._start(1)

    def _start(self, count: int) -> None:
        engine, game = self._engine, self._game
        try:
            while len(self._clients) < count:
                if engine.protocol == "uci":
                    thinking = float(str(engine.options.get("movetime", 0))) / 1000
                    self._processes.append(Process(engine.command, engine.timeout + thinking))
                    self._clients.append(UciClient(self._processes[-1], game, engine.options))
                    continue
                with needs_extra("sgf"):
                    from open_spiel_vec._outside import gtp
                self._processes.append(Process(gtp.with_our_rules(engine.command), engine.timeout))
                self._clients.append(gtp.GtpClient(self._processes[-1], game))
        except BaseException:
            self.close()
            raise

    def begin(self, env_ids: np.ndarray) -> None:
        self.resigned -= set(env_ids.tolist())

    def act(self, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        actions, seats = super().act(turn, fractions), self.seats(turn)
        rows = np.flatnonzero(~np.isin(turn.env_ids, list(self.resigned))).tolist()
        self._start(count := max(1, min(self.most_processes, len(rows))))

        def answer(client: _Client, first: int) -> dict[int, int | None]:
            return {
                x: client.move(seats[x][0], seed_from(fractions[x])) for x in rows[first::count]
            }

        with concurrent.futures.ThreadPoolExecutor(count) as threads:
            try:
                jobs = [threads.submit(answer, self._clients[i], i) for i in range(count)]
                done = concurrent.futures.as_completed(jobs)
                moves = {row: move for job in done for row, move in job.result().items()}
            except BaseException:
                self.close()  # This frees the other threads.
                raise
        for row, move in moves.items():
            if move is None:
                self.resigned |= {int(turn.env_ids[row])}
            else:
                actions[row] = move
        return actions

    def allowed(self, turn: Decisions) -> np.ndarray:
        """A rival's legal masks in go, where engines know no draw by repeating a position."""
        from open_spiel_vec._outside import gtp

        board, masks = gtp.Board(self._game), turn.legal_mask.copy()
        for mask, (state, _) in zip(masks, self.seats(turn), strict=True):
            mask[list(gtp.repeating(board, state))] = False
        return masks

    def ask(self, rival: Player, turn: Decisions, fractions: np.ndarray) -> np.ndarray:
        masks = self.allowed(turn)
        actions = np.array(rival.act(turn._replace(legal_mask=masks), fractions))
        # A bot reads no mask. It passes instead, and has to be told the game anew.
        repeats = (actions[:, None] == np.arange(masks.shape[1])) & turn.legal_mask & ~masks
        rival.begin(turn.env_ids[rows := repeats.any(axis=1)])
        actions[rows] = masks.shape[1] - 1
        return actions

    def close(self) -> None:
        self._clients = []
        while self._processes:
            self._processes.pop().close()


def referee(player: Player, seated: Iterable[Player]) -> Outside | None:
    """The engine through which that player of ours has to be asked for its moves."""
    engines = (x for x in seated if isinstance(x, Outside) and x.forbids_repeats)
    return None if isinstance(player, Outside) else next(engines, None)


def share_cores(players: Iterable[Player], ranks: int = 1) -> None:
    """So that the engines among them run no more processes together than there are cores."""
    engines = {player for player in players if isinstance(player, Outside)}
    for player in engines:
        player.most_processes = max(1, machine.usable_cores() // (len(engines) * ranks))
