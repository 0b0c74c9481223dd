import multiprocessing
import signal

import pyspiel
import pytest

pytest.register_assert_rewrite("oracle", "exactness", "beside_sync")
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
def no_worker_outlives_a_test():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before
