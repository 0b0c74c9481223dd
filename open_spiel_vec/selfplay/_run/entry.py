"""`train`."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from open_spiel_vec import UsageError
from open_spiel_vec._judging import PlayerArgument
from open_spiel_vec._networks.base import Network
from open_spiel_vec._system import arguments
from open_spiel_vec.selfplay import _ranks
from open_spiel_vec.selfplay._algorithm import Algorithm
from open_spiel_vec.selfplay._ranks import group
from open_spiel_vec.selfplay._run import launch, session
from open_spiel_vec.selfplay._run.request import Files, Request, Update, as_paths
from open_spiel_vec.selfplay._run.stopping import Stop


def train(
    game: str | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    algorithm: str | type[Algorithm] | None = "auto",
    network: str | type[Network] | None = None,
    network_options: dict[str, object] | None = None,
    preset: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    init: str | os.PathLike[str] | None = None,
    records: Files | None = None,
    opponent: PlayerArgument = None,
    keep_every: int | None = None,
    on_update: Callable[[Update], object] | None = None,
    tensorboard: bool | None = None,
    device: str = "cpu",
    ranks: int | None = None,
    rank_timeout: float = 20.0,
    show_progress: bool = True,
    **settings: object,
) -> int:
    """Trains one network for all seats.

    Args:
        game: A game string. A resumed run needs none, and `init` gives its own by default.
        out: The folder for the checkpoint and the metrics.
        algorithm: "lookahead", "ppo", "alphazero", or a subclass of one. "auto" takes lookahead
            wherever that serves, unless a network, preset, opponent or setting of PPO is given.
        network: A built-in network's name, or a subclass of `Network`.
        network_options: Keywords for its constructor. They are stored as JSON.
        preset: A named set of settings. By default it is chosen by the game's traits.
        steps: Stop at this many env steps, counted from the run's first start. With no limit
            given, a new run takes 1,000,000.
        minutes: Stop after this much training time, counted likewise.
        seed: 0 by default.
        resume: Carry on the run in `out`. Of its settings, only `learning_rate` may change.
        init: Another run, whose network and weights this new run starts from. The seed, settings
            and algorithm may differ, and so may the game if those weights fit it.
        records: A .jsonl, .pgn or .sgf file, a folder of those, or several. The run then learns to
            predict their moves and results, and plays no games. They give `game` its default.
        opponent: "self" by default. "past" mixes in earlier selves, and any kind of player that
            docs/players.md lists is frozen in the other seats. A resumed run may change it.
        keep_every: The steps between the earlier selves that it saves, in `out`/past.
        on_update: Called with an `Update` after each. Returning True saves and stops the run.
        tensorboard: Whether the metrics also go to event files in `out`.
        device: The torch device of the network. With "cuda", each rank takes a GPU of its own.
        ranks: The processes to start on this machine. Under torchrun, or where a process group
            exists, this call is one rank of that group instead.
        rank_timeout: The seconds for which a rank may make no progress while others wait for it.
        show_progress: Whether to report on standard error.
        **settings: The algorithm's. Each replaces the preset's value, and changes no other.

    Returns:
        The steps that this call trained: 0 if the run had already reached its limit.

    Raises:
        UsageError: An argument is wrong, or would not fit in memory.
        UnsupportedGameError: `make` refuses the game, or the search does.
        CheckpointError: `out` is in use, holds a run without `resume`, or cannot be resumed;
            or `init` holds no run that fits the game.
        DivergenceError: The network blew up. The last good checkpoint is kept.
        WorkerError: A rank raised, died or froze. The last checkpoint is kept.
        KeyboardInterrupt: After Ctrl-C, once the run is saved. SIGTERM and SIGHUP likewise take
            their usual effect after the save.
    """
    if not isinstance(out, str | os.PathLike):
        raise UsageError(f"out must name the run's folder, unlike {out!r}")
    request = Request(
        *(game, Path(out), algorithm, network, network_options, preset, steps, minutes, seed),
        *(resume, opponent, keep_every, on_update, tensorboard, device, rank_timeout),
        *(show_progress, settings, init, as_paths(records)),
    )
    count, stop = None if ranks is None else arguments.integer("ranks", ranks, 1), Stop()
    request.starts_if_absent = group.may_be_restarted()
    if size := group.size_from_outside():
        if count not in (None, size):
            raise UsageError(
                f"this process is one of {size} ranks already, so leave out ranks={count}"
            )
        with contextlib.ExitStack() as outer, group.joined(device, request.rank_timeout) as joined:
            # When a rank dies, the launcher signals the others. That must not hide their error.
            outer.enter_context(stop.noting_signals(second_interrupt_aborts=False))
            trained = session.run(request, joined, stop)
    elif count and count > 1:
        trained = launch.run(session.run, request, count, stop)
    else:
        trained = session.run(request, _ranks.Ranks(device), stop)
    stop.deliver()
    return trained
