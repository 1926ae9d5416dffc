"""Runs a small dense network on a plugin's device and on the CPU, and compares the results.

python forward_pass.py PLUGIN
"""

import math
import sys

import numpy as np

import tfe
from tfe import raw_ops


def weights(*shape: int) -> tfe.Tensor:
    """Made-up numbers."""
    count = math.prod(shape)
    return tfe.constant(np.sin(np.arange(count) + count), tfe.float32, shape)


def dense(x: tfe.Tensor, outputs: int) -> tfe.Tensor:
    product = x @ weights(x.shape[1], outputs)
    result: tfe.Tensor = raw_ops.BiasAdd(value=product, bias=weights(outputs))
    return result


def forward_pass(device: str) -> list[float]:
    with tfe.device(device):
        hidden = raw_ops.Relu(features=dense(weights(1, 4), 8))
        output = raw_ops.Softmax(logits=dense(hidden, 3))
    values: list[float] = output.numpy()[0].tolist()
    print(f"{device:9}", *(f"{value:.6f}" for value in values), flush=True)
    return values


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: forward_pass.py PLUGIN")
    tfe.load_plugin(sys.argv[1])
    equal = forward_pass("CUSTOM:0") == forward_pass("CPU:0")
    print("The results are equal." if equal else "The results differ.")
    sys.exit(not equal)
