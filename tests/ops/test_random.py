"""Unseeded randomness, and seeded ops on several threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfe

FORK = """
import os, tfe
draw = lambda size: tfe.raw_ops.RandomUniform([size], tfe.float64).numpy()[0]
draw(1), draw(5000)
child = os.fork()
os.write(1, f"{draw(1)} {draw(5000)} ".encode())
os.waitpid(child, 0) if child else os._exit(0)
"""


def test_a_forked_child_does_not_repeat_its_parent():
    output = subprocess.run([sys.executable, "-c", FORK], capture_output=True, check=True).stdout
    assert len(set(output.split())) == 4


def test_threads_share_out_a_seeded_stream():
    def draw(_):
        return tfe.raw_ops.RandomUniform([], tfe.float64, seed=123).numpy().item()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(draw, range(200)))) == 200


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [
        ("RandomUniform", 0.5, 0.2887),
        ("RandomStandardNormal", 0, 1),
        ("TruncatedNormal", 0, 0.8796),
    ],
)
def test_unseeded_moments(name, mean, deviation):
    values = getattr(tfe.raw_ops, name)([200_000], tfe.float32).numpy()
    np.testing.assert_allclose([values.mean(), values.std()], [mean, deviation], atol=0.02)
