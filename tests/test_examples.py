"""Runs every script in examples/ but Ray's, which test_ray.py runs."""

import sys

import pytest
from helpers import ROOT, run


def output_of(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return run(command, timeout=280, env={"OMP_NUM_THREADS": "1"}).stdout


def last_number(text):
    return float(text.split()[-1])


def test_two_halves():
    assert last_number(output_of("two_halves.py")) == 200 * 128


def test_shared_queue():
    assert last_number(output_of("shared_queue.py")) >= 8


def test_start_positions():
    assert "[[-1.0, 1.0]]" in output_of("start_positions.py")


def test_gymnasium():
    pytest.importorskip("gymnasium")
    assert -0.2 < last_number(output_of("gymnasium_loop.py")) < 0.2


def test_selfplay():
    pytest.importorskip("torch")
    assert last_number(output_of("selfplay.py")) < 0.15


@pytest.mark.timeout(300)
def test_maskable_ppo_learns_the_second_seat_within_100k_steps():
    pytest.importorskip("sb3_contrib")
    assert last_number(output_of("sb3_maskable_ppo.py")) > 0.6
