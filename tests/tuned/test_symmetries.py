import numpy as np
import pyspiel
import pytest
import training  # noqa: F401
from own_games import register_examples

import open_spiel_vec as osv
from open_spiel_vec import _tuned


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("2048(max_tile=32)", 8),
        ("amazons", 8),
        ("breakthrough(rows=6,columns=5)", 2),
        ("connect_four", 2),
        ("connect_four(rows=5,columns=6,egocentric_obs_tensor=true)", 2),
        ("go(board_size=5)", 8),
        ("hex(board_size=4)", 2),
        ("hex(num_rows=3,num_cols=5)", 2),
        ("hex(board_size=4,swap=true)", 1),
        ("mnk(m=4,n=5,k=3)", 4),
        ("mnk(m=4,n=4,k=3)", 8),
        ("othello", 4),
        ("phantom_ttt", 8),
        ("dark_hex(num_rows=4,num_cols=3)", 2),
        ("tic_tac_toe", 8),
        ("ultimate_tic_tac_toe", 8),
        ("domineering", 4),
    ],
)
def test_a_turned_game_is_a_game_of_pyspiel_with_the_turned_views(name, count):
    register_examples()
    game, rng, spec = pyspiel.load_game(name), np.random.default_rng(0), osv.make(name).spec
    views, actions = _tuned.symmetries(game, spec)
    assert len(np.unique(views, axis=0)) == len(actions) == count

    def view(state):
        return np.array(getattr(state, f"{spec.observation_type}_tensor")(0))

    for of_view, of_action in [*zip(views, actions, strict=True)] * 3:
        state, turned = game.new_initial_state(), game.new_initial_state()
        if name == "amazons" and (view(state)[of_view] != view(state)).any():
            continue  # Only the mirror keeps its opening, and pyspiel can start from no other.
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(rng.choice(state.legal_actions()))
                children = map(turned.child, turned.legal_actions())
                turned = next(x for x in children if (view(x) == view(state)[of_view]).all())
                continue
            assert (
                turned.legal_actions_mask()
                == np.take(state.legal_actions_mask(), of_action).tolist()
            )
            state.apply_action(action := rng.choice(state.legal_actions()))
            turned.apply_action(of_action.tolist().index(action))
            assert (view(turned) == view(state)[of_view]).all()
        assert turned.is_terminal() and turned.returns() == state.returns()


@pytest.mark.parametrize(
    ("name", "opening", "move"),
    [
        ("breakthrough(rows=6,columns=5)", "e5e4", "a5b4"),
        ("connect_four", "x6", "x1"),
        ("go(board_size=5)", "B e5", "B b1"),
        ("hex(board_size=4)", "c3", "b1"),
        ("tic_tac_toe", "x(2,2)", "x(0,1)"),
    ],
)
def test_with_colours_swapped_the_second_seats_move_looks_like_the_firsts(name, opening, move):
    game, spec = pyspiel.load_game(name), osv.make(name).spec
    views, actions = _tuned.colour_swap(game, spec)
    assert actions[actions].tolist() == sorted(actions) and views[views].tolist() == sorted(views)

    def change(state, action):
        assert action in state.legal_actions()
        return np.subtract(state.child(action).observation_tensor(0), state.observation_tensor(0))

    first = game.new_initial_state()
    second, action = first.child(first.string_to_action(opening)), first.string_to_action(move)
    stones = slice(75 if name.startswith("go") else None)  # Its last plane says whose turn it is.
    assert (change(second, actions[action])[views] == change(first, action))[stones].all()


def test_the_windows_of_ultimate_tic_tac_toe_tell_which_boards_pyspiel_has_closed():
    game, rng = pyspiel.load_game(name := "ultimate_tic_tac_toe"), np.random.default_rng(0)
    spec = osv.make(name).spec
    board, swap, closed = _tuned.of(game, spec).board, _tuned.view_swap(game, spec), 0
    for _ in range(30):
        state = game.new_initial_state()
        while not state.is_terminal():
            view = np.array(state.observation_tensor(0))
            planes = view[: board.planes * board.cells].reshape(board.planes, -1)
            assert (view[swap.views][: planes.size] == planes[[0, 2, 1]].ravel()).all()
            if "any" in str(state):
                won = {kind for kind, cells in board.windows if planes[1:, cells].all(1).any()}
                has_room = planes[0].reshape(9, 9).any(axis=1).nonzero()[0]
                assert state.legal_actions() == sorted(set(has_room) - won)
                closed += len(won)
            state.apply_action(rng.choice(state.legal_actions()))
    assert closed > 100
