"""Which engine serves when a compiled module is missing, or OpenSpiel is another release."""

import shlex
import sys
import warnings

import pyspiel
import pytest
from beside_sync import play_beside_sync
from helpers import KERNEL_GAMES, followed, needs_bridge, needs_build, run_of
from open_spiel.python import rl_environment

import open_spiel_vec as osv
from open_spiel_vec import errors
from open_spiel_vec._engines.planning import choice
from open_spiel_vec._system import headers, native


@pytest.fixture
def reloaded(monkeypatch):
    """Has the compiled modules looked for again, after whatever the test changes."""

    def forget():
        native._load_compiled.cache_clear()
        native._load_bridge.cache_clear()

    monkeypatch.setattr(errors, "_warned", set())
    forget()
    yield
    forget()


@pytest.fixture
def not_built(reloaded, monkeypatch):
    monkeypatch.setitem(sys.modules, "open_spiel_vec._compiled", None)


def test_without_a_build_python_serves_with_one_warning(not_built):
    with pytest.warns(RuntimeWarning, match="pip install .*--no-build-isolation") as warned:
        osv.make("chess")
        env, oracle = followed("chess", 3, backend="inline", autoreset="next_step", packed=True)
    assert len(warned) == 1 and warned[0].filename == __file__ and env.engine == "python"
    legal = oracle.play(20).sample_actions(0)
    for bad in (0, -1, 4674, 2**62):
        with pytest.raises(osv.IllegalActionError):
            env.step([*legal[:2], bad])
    with pytest.raises(osv.UnsupportedGameError, match="rebuild"):
        osv.make("chess", engine="bridge")


@pytest.mark.filterwarnings("ignore:Using the slower")
@pytest.mark.parametrize("game", ["leduc_poker", "goofspiel(num_cards=3)"])
@pytest.mark.parametrize("backend", ["inline", "process"])
def test_without_a_build_the_drop_in_is_the_same(not_built, game, backend):
    play_beside_sync(lambda: rl_environment.Environment(game), 3, 40, backend=backend)


@needs_build
@pytest.mark.parametrize("game", ["go(board_size=9)", "goofspiel"])
def test_numpy_samples_and_lists_as_the_compiled_module_does(game, request):
    options = {"seed": 0, "backend": "inline", "autoreset": "next_step", "max_episode_steps": 9}
    expected = run_of(osv.make(game, 9, **options))
    request.getfixturevalue("not_built")
    assert run_of(osv.make(game, 9, engine="python", **options)) == expected


@needs_bridge
def test_kernels_serve_when_the_bridge_cannot_load(reloaded, monkeypatch):
    monkeypatch.setattr(headers, "fingerprint", lambda: "another")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env, oracle = followed("chess", 3, backend="thread")
    oracle.play(9)
    oracle.reset([0], states=env.get_states([1]))
    assert env.engine == "kernel" and native.bridge() is None
    with pytest.warns(RuntimeWarning, match="another is installed"):
        assert osv.make("hive").engine == "python"


@needs_bridge
def test_on_an_unchecked_release_a_kernel_must_be_asked_for_and_checks_itself(
    reloaded, monkeypatch
):
    monkeypatch.setattr(choice, "KERNELS_CHECKED_ON", ())
    monkeypatch.setattr(choice, "_compared", set())
    with pytest.warns(RuntimeWarning, match='engine="kernel"') as warned:
        assert [osv.make(game).engine for game in ("chess", "go", "hive")] == ["bridge"] * 3
    assert len(warned) == 1
    for game in KERNEL_GAMES:
        assert osv.make(game, engine="kernel").engine == "kernel"

    # A release in which go scored differently would look like this.
    game = pyspiel.load_game("go(board_size=3)")
    parameters = {**game.get_parameters(), "komi": -20.0}
    monkeypatch.setattr(type(game), "get_parameters", lambda self: parameters)
    with pytest.raises(osv.UnsupportedGameError, match=r"differs from open_spiel .* its rewards"):
        osv.make(game, engine="kernel")


@pytest.mark.parametrize(
    ("recorded", "source"),
    [
        ('{"url": "file:///a%20b", "dir_info": {"editable": true}}', ["-e", "file:///a%20b"]),
        (
            '{"url": "https://example.org/x", "vcs_info": {"vcs": "git", "commit_id": "abc"}}',
            ["git+https://example.org/x@abc"],
        ),
    ],
)
def test_the_rebuild_command_names_the_same_source(monkeypatch, recorded, source):
    distribution = type("Installed", (), {"read_text": lambda self, name: recorded})()
    monkeypatch.setattr(native.metadata, "distribution", lambda name: distribution)
    monkeypatch.setattr(native, "module", lambda: None)
    monkeypatch.setattr(sys, "executable", "/my venv/python")
    monkeypatch.setattr(sys, "platform", "linux")
    words = shlex.split(native.why_no_bridge().partition("by running: ")[2])
    assert words.count("/my venv/python") == 2 and words[-len(source) :] == source
    monkeypatch.setattr(sys, "platform", "win32")
    assert '"/my venv/python" -m pip' in native.why_no_bridge()
