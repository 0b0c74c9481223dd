import pyspiel
import pytest
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec import adapters

pytest.importorskip("gymnasium")
Gym = adapters.gymnasium.GymnasiumVectorEnv
FEN = "4k3/8/8/8/8/8/4P3/4K3 w - - 0 1"


class Plain(pyspiel.Bot):
    def __init__(self):
        super().__init__()

    def step(self, state):
        return state.legal_actions()[0]


class Listener(Plain):
    """Checks that the last thing it heard leads to the state in which it has to move."""

    def restart(self):
        self.heard = None

    def inform_action(self, state, player, action):
        assert player == state.current_player()
        if self.heard is not None:
            assert str(self.heard) == str(state)
        # In some games, chance would draw again from the Game's generator.
        self.heard = None if state.is_chance_node() else state.child(action)

    def step(self, state):
        if self.heard is not None:
            assert str(self.heard) == str(state)
        self.heard = state.child(action := super().step(state))
        return action


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize(
    "game",
    [
        "hanabi(random_start_player=true,players=3)",
        "negotiation",
        "misere(game=hanabi(random_start_player=true))",
    ],
)
def test_bots_hear_of_the_real_game_when_it_hides_a_generator(game, engine):
    envs = Gym(game, 6, opponent=lambda: Listener(), engine=engine)
    info = envs.reset(seed=0)[1]
    for _ in range(6):
        info = envs.step(info["action_mask"].argmax(axis=1))[4]


def test_a_position_that_no_history_leads_to_is_given_by_restart_at():
    starts = []

    class Restartable(Listener):
        def restart_at(self, state):
            self.heard = state
            starts.append(str(state))

    def play(bot):
        envs = Gym([rl_environment.Environment("chess")], seat=0, opponent=lambda: bot())
        envs.reset()
        envs.call("set_state", pyspiel.load_game("chess").new_initial_state(FEN))
        envs.step([envs.call("action_masks")[0].argmax()])

    play(Restartable)
    assert starts == [FEN]
    play(Plain)
    with pytest.raises(osv.UsageError, match="restart_at"):
        play(Listener)
