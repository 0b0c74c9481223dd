"""Trick-taking games, whose tensors put one fact elsewhere for each trick, suit and seat."""

from open_spiel_vec._tuned.tricks.network import CountingTricks, Tricks
from open_spiel_vec._tuned.tricks.reading import GAMES
from open_spiel_vec._tuned.tuning import Tuning, card_preset


def _tuning(name: str, network: type[Tricks], forgets: bool) -> Tuning:
    return Tuning(
        tuple(game for game, each in GAMES.items() if each.forgets == forgets),
        lambda game, spec: spec.observation_type == GAMES[game.get_type().short_name].tensor,
        networks={name: network},
        presets=(card_preset(name),),
    )


TUNING = _tuning("tricks", Tricks, forgets=False)
COUNTING = _tuning("counting_tricks", CountingTricks, forgets=True)
