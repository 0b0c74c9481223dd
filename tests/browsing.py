"""Chromium, served pages and files of random games, for the tests of the pages."""

import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import sys

import pyspiel
import pytest

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1100,800"),
    *(
        "--hide-scrollbars",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ),
)


def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_FLAGS, *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def until(browser, condition):
    """Waits in the page, which costs less than asking again and again."""
    browser.execute_async_script(
        f"const look = () => ({condition}) ? arguments[0]() : setTimeout(look, 10); look()"
    )


@contextlib.contextmanager
def serving(*words):
    """The process of `play --browser`, and its address."""
    command = [sys.executable, "-m", "open_spiel_vec", "play", "--browser", "--seed=0", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def random_game(name, seed=0):
    state, rng = pyspiel.load_game(name).new_initial_state(), random.Random(seed)
    while not state.is_terminal():
        if state.is_simultaneous_node():
            seats = range(state.num_players())
            state.apply_actions([rng.choice(state.legal_actions(x) or [0]) for x in seats])
        else:
            state.apply_action(rng.choice(state.legal_actions()))
    return state


def write_games(path, states, **facts):
    lines = ({"game": str(x.get_game()), "actions": x.history(), **facts} for x in states)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
