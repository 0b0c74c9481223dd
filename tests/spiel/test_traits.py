"""Which games are small enough to list."""

import pytest

from open_spiel_vec._spiel import games, traits


@pytest.mark.parametrize("name", ["leduc_poker", "kuhn_poker(players=4)", "tiny_bridge_2p"])
def test_the_guess_agrees_with_the_count(name, monkeypatch):
    guessed = traits._all_decisions(game := games.load(name)) is None
    monkeypatch.setattr(traits, "_guessed_histories", lambda game, seed: 1)
    assert guessed == (traits._all_decisions(game) is None)


def test_a_large_game_in_python_is_not_counted(monkeypatch):
    game = games.load("python_block_dominoes")
    monkeypatch.setattr(type(game.new_initial_state()), "child", None, raising=False)
    assert "over 100,000 states" in traits.why_unlisted(game)
