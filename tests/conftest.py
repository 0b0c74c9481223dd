import multiprocessing
import signal

import pyspiel
import pytest

from open_spiel_vec._spiel.registry import Registrations

pytest.register_assert_rewrite("oracle", "exactness", "beside_sync", "redealing")
# A background job starts with SIGINT ignored, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
# OpenSpiel's Windows wheel is built without these.
ABSENT_GAMES = {"hanabi", "universal_poker"} - set(pyspiel.registered_names())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as error:
        for name in ABSENT_GAMES:
            if f"game '{name}'" in str(error):
                pytest.skip(f"this OpenSpiel has no {name}")
        raise


@pytest.fixture(autouse=True)
def workers_start_without_mean_field_games(request, monkeypatch):
    """Collecting the sweep imports those, and then so would every worker, for seconds."""

    def without_them(whole=Registrations.of_this_process):
        modules, classes = whole()
        return Registrations([name for name in modules if ".mfg." not in name], classes)

    if "mean_field" not in request.node.name:
        monkeypatch.setattr(Registrations, "of_this_process", without_them)


@pytest.fixture(autouse=True)
def no_worker_outlives_a_test():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


@pytest.fixture
def quick(monkeypatch):
    """The curves, the matches and the last fit take most of a tiny run's time."""
    pytest.importorskip("torch")
    monkeypatch.setattr("open_spiel_vec._runs.metrics.Metrics.plot", lambda *_: None)
    monkeypatch.setattr("open_spiel_vec.selfplay._run.loop.Loop._evaluate", lambda *_, **__: None)
    monkeypatch.setattr("open_spiel_vec.selfplay._ppo.average._FITTING_STEPS", 20)
