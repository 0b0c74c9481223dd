import multiprocessing

import pytest

pytest.register_assert_rewrite("oracle")


@pytest.fixture(autouse=True)
def no_worker_outlives_a_test():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before
