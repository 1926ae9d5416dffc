"""Calls of the checkpoint ops, on tfe or on TensorFlow."""

import os
from pathlib import Path

import tfe


def save(prefix, names, tensors, specs=None, on=tfe):
    specs = specs or [""] * len(names)
    on.raw_ops.SaveV2(
        prefix=os.fsencode(prefix), tensor_names=names, shape_and_slices=specs, tensors=tensors
    )


def restore(prefix, names, dtypes, specs=None, on=tfe):
    tensors = on.raw_ops.RestoreV2(
        prefix=os.fsencode(prefix),
        tensor_names=names,
        shape_and_slices=specs or [""] * len(names),
        dtypes=[on.as_dtype(dtype) for dtype in dtypes],
    )
    return [tensor.numpy() for tensor in tensors]


def merge(sources, prefix, on=tfe, **attrs):
    on.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=[*map(os.fsencode, sources)],
        destination_prefix=os.fsencode(prefix),
        **attrs,
    )


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))
