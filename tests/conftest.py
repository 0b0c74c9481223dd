import multiprocessing
import signal

import pytest

pytest.register_assert_rewrite("oracle", "exactness", "beside_sync")
# A background job starts with SIGINT ignored, and so would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_worker_outlives_a_test():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before
