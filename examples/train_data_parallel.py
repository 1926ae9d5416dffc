"""Trains a small classifier on two CPUs at once, each with half of the data.

It learns whether a point lies inside a circle. The weights are mirrored, and stay equal because
both components apply the same averaged gradient.
"""

import sys
from typing import Any

import numpy as np

import tfe
from tfe import raw_ops

POINTS, HIDDEN, RATE = 256, 16, 0.5


def average(tensor: tfe.Tensor) -> Any:
    """Across the components."""
    return raw_ops.CollectiveReduceV2(
        input=tensor,
        group_size=2,
        group_key=1,
        instance_key=1,
        ordering_token=[],
        merge_op="Add",
        final_op="Div",
    )


def train(points: tfe.Tensor, labels: tfe.Tensor, weights: list[tfe.Variable]) -> Any:
    """One step of gradient descent. Returns the accuracy before it."""
    with tfe.GradientTape() as tape:
        logits = raw_ops.Tanh(x=points @ weights[0] + weights[1]) @ weights[2] + weights[3]
        losses = raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels).loss
        loss = raw_ops.Mean(input=losses, axis=0)
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        weight.assign_sub(RATE * average(gradient))
    right = raw_ops.ArgMax(input=logits, dimension=1) == labels
    return average(raw_ops.Mean(input=raw_ops.Cast(x=right, DstT=tfe.float32), axis=0))


def main() -> int:
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (2, POINTS // 2, 2)).astype(np.float32)
    labels = ((points**2).sum(-1) < 0.6).astype(np.int64)
    shapes = [(2, HIDDEN), (HIDDEN,), (HIDDEN, 2), (2,)]

    with tfe.Context(cpus=2), tfe.devices.ParallelDevice(["CPU:0", "CPU:1"]) as parallel:
        batch = parallel.pack(list(points)), parallel.pack(list(labels))
        weights = [
            tfe.Variable(random.uniform(-1, 1, shape), dtype=tfe.float32) for shape in shapes
        ]
        for step in range(1, 2001):
            accuracy = float(parallel.unpack(train(*batch, weights))[0])
            if accuracy >= 0.97:
                print(f"{accuracy:.1%} right after {step} steps")
                return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
