"""`play`: a game in the terminal or a browser, with a person in a seat or looking on."""

import argparse
from collections.abc import Callable

from open_spiel_vec import UsageError, _judging, _pages, _players
from open_spiel_vec._spiel import games
from open_spiel_vec._system import arguments
from open_spiel_vec.cli import _flags
from open_spiel_vec.search._effort import Effort

_MOST_LISTED = 60


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("players", nargs="+", metavar="player", help=_flags.PLAYER)
    add("--seat", type=_flags.whole, help="Your seat, from 0. Without it, the terminal looks on.")
    _flags.add_switch(parser, "browser", "Play on a page, whose address is printed.", False)
    add("--port", type=_flags.whole, default=0, help="The page's port: a free one by default.")
    _flags.add_manner(parser)
    _flags.add_match(parser, seed=None)


def _meant(text: str, names: dict[int, str]) -> list[int]:
    """The moves that fit best. A name beats an id, since some games name their moves by numbers."""
    tests: list[Callable[[int, str], bool]] = [
        lambda action, name: _pages.plain_name(text) == name,
        lambda action, name: text.removeprefix("#") == str(action),
        lambda action, name: text.lower() == name.lower(),
        lambda action, name: [text.lower()] == name.lower().split()[-1:],  # Go's "B c3".
    ]
    fits = ([action for action, name in names.items() if test(action, name)] for test in tests)
    return next(filter(None, fits), [])


def _ask(legal: list[_pages.Move]) -> int:
    names = {move["id"]: move["name"] for move in legal}
    moves = [f"{name} (#{action})" for action, name in names.items()]
    rest = ["and more: ? lists them all"] * (len(moves) > _MOST_LISTED)
    print(f"It is your turn. Your moves: {', '.join(moves[:_MOST_LISTED] + rest)}")
    while len(fits := _meant(text := input("Your move: ").strip(), names)) != 1:
        if text == "?":
            print(", ".join(moves))
        else:
            fault = f"fits the ids {fits}" if fits else "is no legal move"
            print(f"{text!r} {fault}. Give a name or an id, or ? for the list.")
    return fits[0]


def _print_position(table: _pages.Table) -> None:
    text = games.seat_text(table.state, table.seat).rstrip()
    label = "You see:" if table.seat is not None and table.course.has_secrets else "The position:"
    print(f"\n{label}", text, sep="\n" if "\n" in text else " ")


def _conclusion(table: _pages.Table) -> str:
    listed = (
        f"{'you' if seat == table.seat else f'seat {seat}'} {x:g}"
        for seat, x in enumerate(table.returns)
    )
    causes = {
        "rules": "The game is over",
        "cut": "The game was cut at its step limit",
        "resignation": f"Seat {table.state.current_player()} resigns",
    }
    return f"{causes[table.ending or 'cut']}. Returns: {', '.join(listed)}."


def _in_terminal(table: _pages.Table) -> None:
    """One who looks on gets the first position, the moves and the last position."""
    for seat, player in enumerate(table.seated):
        print(f"Seat {seat} is {'you' if seat == table.seat else player.name}.")
    if table.game.get_type().short_name == "kuhn_poker":  # Its text has no words.
        print("A number is a card, and the higher one wins. p is a pass, and b a bet.")
    if table.seat is None:
        _print_position(table)
    while not table.ending:
        position, action = table.course.positions[-1], -1
        if table.is_own_turn:
            _print_position(table)
            try:
                action = _ask(table.legal_moves())
            except EOFError:
                return print()
        table.step(action)
        for move in position.seen_by(table.seat):
            print(f"Seat {move['seat']} plays {move['name']}")
    _print_position(table)
    print(_conclusion(table))


def _in_browser(table: _pages.Table, options: argparse.Namespace) -> None:
    hinting = _player(next((x for x in options.players if x != "random"), "mcts"), options)
    with _pages.Adviser(hinting) as adviser:
        page = _pages.assemble({"adviser": adviser.name})
        with _pages.Server(page, options.port) as server:
            print(f"Open {server.address} to play. Ctrl-C ends it.", flush=True)
            server.answer_with(_pages.LiveGame(table, adviser).answer)


def _player(word: str, options: argparse.Namespace) -> _players.Player:
    effort = Effort.checked(options.simulations, options.seconds)
    player = _judging.resolve(word, "a player", effort)
    searches = isinstance(player, _players.RunPlayer) and options.search
    return _judging.with_manner(player, options.greedy, searches, effort)


def run(options: argparse.Namespace) -> None:
    arguments.integer("seed", options.seed or 0, 0)
    if options.port and not options.browser:
        raise UsageError("--port needs --browser")
    players = [_player(word, options) for word in options.players]
    files, seat = (options.openings, options.save), options.seat
    arena = _judging.Arena(options.game, players, options.max_episode_steps, *files)
    arena.seated(players, seat)  # It refuses too many.
    if options.browser and seat is None and len(players) < max(2, arena.game.num_players()):
        seat = max(0, arena.game.new_initial_state().current_player())
    with arena.pool(1, options.seed, players) as env:
        table = _pages.Table(arena, env, players, options.seed)
        table.begin(seat)
        try:
            if options.browser:
                _in_browser(table, options)
            else:
                _in_terminal(table)
        finally:
            table.put_away()
