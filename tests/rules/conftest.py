import pytest
from own_games import register_examples


@pytest.fixture(autouse=True, scope="session")
def examples():
    """Not on import, when the sweeps list every registered game."""
    register_examples()


@pytest.fixture(autouse=True, scope="session")
def a_cache_of_its_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_CACHE_DIR", str(tmp_path_factory.mktemp("numba")))
        yield
