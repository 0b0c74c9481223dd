"""One rank's whole part in a call of `train`: it opens the run's folder, and runs the loop."""

import contextlib
import dataclasses

import torch

from open_spiel_vec import UnsupportedGameError, UsageError
from open_spiel_vec._players import Player
from open_spiel_vec._runs import checkpoint, folder
from open_spiel_vec._runs.checkpoint import Groups
from open_spiel_vec._runs.errors import CheckpointError, DivergenceError
from open_spiel_vec._system import machine
from open_spiel_vec.selfplay._algorithm import Actor, Algorithm
from open_spiel_vec.selfplay._ranks import Ranks
from open_spiel_vec.selfplay._run import planning
from open_spiel_vec.selfplay._run.loop import Loop, split
from open_spiel_vec.selfplay._run.planning import Plan
from open_spiel_vec.selfplay._run.report import Report, Terminal
from open_spiel_vec.selfplay._run.request import Request
from open_spiel_vec.selfplay._run.stopping import Stop


def _require_same(ranks: Ranks, facts: dict[str, object]) -> None:
    first, *others = ranks.gather(facts)
    for rank, theirs in enumerate(others, 1):
        for name in first | theirs:
            if first.get(name) != theirs.get(name):
                raise UsageError(
                    f"every rank needs the same settings, but {name} is {first.get(name)!r} on "
                    f"rank 0 and {theirs.get(name)!r} on rank {rank}"
                )


def _facts(plan: Plan) -> dict[str, object]:
    run, weights = plan.setup.run, plan.network.state_dict()
    shapes = {f"the shape of {name}": tuple(each.shape) for name, each in weights.items()}
    return run.settings | dataclasses.asdict(run) | shapes


def _open(request: Request, ranks: Ranks, stack: contextlib.ExitStack) -> tuple[Plan, Groups]:
    home, stored = request.folder, Groups()
    kinds = {"on_update": bool(request.on_update), "the kind of device": ranks.device.type}
    _require_same(ranks, {"resume": request.resume, **kinds})
    if len(set(ranks.gather(home.resolve()))) > 1:  # Machines may each resolve one name their way.
        _require_same(ranks, {"out": str(home)})
    resumes = request.resume
    if resumes and request.game and request.starts_if_absent:
        resumes = ranks.from_first(lambda: folder.holds_run(home))
    if resumes:
        if ranks.is_first:
            folder.require_run(home)
            stack.enter_context(folder.locked(home))
        run, stored = ranks.from_first(lambda: checkpoint.load(home))
        opponent, plan = run.opponent, planning.resumed(request, run, ranks)
        if run.opponent != opponent:  # Its episodes had other players.
            stored = {name: x for name, x in stored.items() if not name.startswith("envs")}
    else:  # Before the lock, so that a mistake leaves no folder behind.
        plan = planning.new(request, ranks)
    _require_same(ranks, _facts(plan))
    if ranks.is_first and not resumes:
        stack.enter_context(folder.locked(home))
        folder.require_no_run(home)
    return plan, stored


def _start(
    plan: Plan, stored: Groups, request: Request, stack: contextlib.ExitStack
) -> tuple[Algorithm, Actor]:
    network, ranks = plan.network.to(plan.setup.device), plan.setup.ranks
    ranks.copy_first([network], with_weights=True)  # A constructor may have luck of its own.
    learner = plan.algorithm(network, plan.settings, plan.setup)
    if isinstance(plan.setup.rivals, Player):
        stack.callback(plan.setup.rivals.close)
    actor = learner.actor()
    stack.callback(actor.close)
    try:
        if stored:
            learner.restore(stored)
            actor.restore(split(stored, plan.setup.run.ranks))
    except UnsupportedGameError:
        raise
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise CheckpointError(
            f"the checkpoint in {request.folder} is damaged, or does not fit "
            f"{type(network).__name__}: {error}"
        ) from error
    return learner, actor


def _advice(plan: Plan) -> str:
    ranks, cores = plan.setup.ranks, machine.usable_cores()
    if ranks.count > 1:
        return f"\nIt runs on {ranks.count} ranks, which share those sizes."
    if cores == 1 or plan.algorithm.looks_ahead or ranks.device.type != "cpu":
        return ""
    return (
        f"\nOne process uses {cores} cores poorly. Unless the network is tiny, try --ranks={cores}."
    )


def run(request: Request, ranks: Ranks, stop: Stop) -> int:
    """Returns the steps that it trained."""
    terminal = Terminal(stop.note) if request.show_progress and ranks.is_first else None
    with contextlib.ExitStack() as stack:
        plan, stored = _open(request, ranks, stack)
        run, before = plan.setup.run, plan.setup.run.steps
        if run.progress == 1:
            if terminal:
                terminal.write(
                    f"The run in {request.folder} has already reached its limit, with {before:,} "
                    f"steps in {run.seconds / 60:.3g} minutes. Give a larger --steps or --minutes "
                    f"to extend it.\n"
                )
            return 0
        # Torch counts the machine's cores, even in a container that may use only a few.
        stack.callback(torch.set_num_threads, threads := torch.get_num_threads())
        torch.set_num_threads(min(threads, machine.usable_cores()))
        learner, actor = _start(plan, stored, request, stack)
        loop, report = Loop(learner, actor, request, stop), None
        stack.enter_context(stop.noting_signals(second_interrupt_aborts=ranks.count == 1))
        loop.save()
        if terminal:
            terminal.write(f"{planning.described(plan)}{actor.remark}{_advice(plan)}\n")
        if ranks.is_first:
            folder.write_settings(request.folder, run)
            report = Report(plan.setup, request.folder, terminal)
            stack.callback(report.close)
        try:
            loop.run(report)
        except DivergenceError:
            if report:
                report.plot()
            raise
        if report:
            report.plot()
        return run.steps - before
