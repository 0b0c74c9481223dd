"""The games with secrets in which all see who moves, and which of their moves all see."""

from collections.abc import Callable

import pyspiel

IsOpen = Callable[[pyspiel.State, int], bool]

_WHOLLY_OPEN = [
    *("kuhn_poker", "leduc_poker", "universal_poker", "python_kuhn_poker", "liars_dice"),
    *("bridge", "tiny_bridge_2p", "tiny_bridge_4p", "spades", "oh_hell", "dou_dizhu"),
    *("gin_rummy", "hanabi", "tiny_hanabi", "blackjack"),
]
OPEN_MOVES: dict[str, IsOpen] = {
    **dict.fromkeys(_WHOLLY_OPEN, lambda state, action: True),
    "hearts": lambda state, action: "Tricks:" in str(state.child(action)),  # Not a passed card.
    "euchre": lambda state, action: state.current_phase().name != "DISCARD",
    "skat": lambda state, action: "Phase: discarding" not in str(state),
}
