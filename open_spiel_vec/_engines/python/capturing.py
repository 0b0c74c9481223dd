"""Reads an Episode out of a driven Environment, and puts one into it."""

import pyspiel

from open_spiel_vec._core.protocols import TERMINAL, State
from open_spiel_vec._engines.python.drivers import Driver
from open_spiel_vec._spiel import environments, facts, seeding, states
from open_spiel_vec._spiel.dealer import Dealer
from open_spiel_vec.snapshot import Episode, Position


def why_not(driver: Driver) -> str:
    """Why an Episode would not say all there is to this env, if it would not."""
    if reason := environments.why_not_plain(driver.env):
        return reason
    assert driver.inside
    game = driver.inside.game
    known, name = facts.of(game), game.get_type().short_name
    if known.has_observer("keeps_values"):
        return f"the observer of {name} shows values from earlier episodes"
    is_sampled = game.get_type().chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    if is_sampled and not known.hides_randomness:
        return f"{name} draws from a generator of its own, which no parameter seeds"
    return ""


def capture(driver: Driver, progress: Episode, exists: bool) -> Episode:
    """Adds the position and the stream to `progress`. Raises ValueError if it cannot."""
    if reason := why_not(driver):
        raise ValueError(reason)
    inside, dealer = driver.inside, driver.dealer
    assert inside
    game = dealer.game if dealer else inside.game
    if facts.of(game).hides_randomness and not dealer:
        raise ValueError("its Game holds a generator; pass a seed, so that the pool supplies that")
    episode = progress._replace(stream=seeding.stream_of(inside.sampler))
    if not exists or inside.state is None:
        return episode
    history = inside.state.history()
    if driver.began_as_usual and facts.of(game).is_all_cpp and not dealer:
        return episode._replace(position=Position(history))
    if not (position := states.position_of(inside.state, game)):
        raise ValueError("neither its moves nor pickling give its state again")
    return episode._replace(position=position, earlier=dealer.earlier(history) if dealer else ())


def load(driver: Driver, episode: Episode, state: State | None = None) -> None:
    """`state`, if given, is the episode's position, already built."""
    driver.player = TERMINAL
    if episode.stream is None:
        return
    inside = driver.inside
    assert inside
    game = driver.dealer.game if driver.dealer else inside.game
    if facts.of(game).hides_randomness:
        driver.dealer = Dealer(game, episode.earlier, is_in_play=episode.position is not None)
        game, state = driver.dealer.game, None
    inside.sampler = seeding.sampler_at(episode.stream, None if driver.dealer else inside.sampler)
    if episode.position:
        inside.state = states.build(game, episode.position) if state is None else state
        inside.game = inside.state.get_game() if driver.dealer else game
        driver.carry_on()
        if episode.ended:
            driver.player = TERMINAL
