import pytest


@pytest.fixture
def no_plot(monkeypatch):
    """The curves take most of a tiny run's time."""
    monkeypatch.setattr("open_spiel_vec.selfplay._metrics.Metrics.plot", lambda *_: None)
