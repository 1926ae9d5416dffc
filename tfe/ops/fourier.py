"""Fourier transforms over the last axes."""

import math
from typing import Any

import numpy as np

from tfe.ops._checks import check_rank, require, shape_from
from tfe.ops._declare import COMPLEX, op
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array, DType

SPECTRUM = f"Tcomplex: {{{COMPLEX}}} = DT_COMPLEX64"
REAL_AND_SPECTRUM = f"Treal: {{float, double}} = DT_FLOAT; {SPECTRUM}"

# The two types must have the same precision, so samples cannot vary them one at a time.
SINGLE: dict[str, Any] = {"Treal": "float32", "Tcomplex": "complex64"}
DOUBLE: dict[str, Any] = {"Treal": "float64", "Tcomplex": "complex128"}


def transform(name: str, rank: int, *, inverse: bool) -> None:
    @op(
        name,
        "input: Tcomplex",
        "output: Tcomplex",
        SPECTRUM,
        samples=[
            Sample(rand(2, 4)),
            Sample(rand(2, 3, 5)),
            Sample(rand(2, 0)),
            Sample(rand(), fails=True),
        ],
    )
    def kernel(x: Array) -> Array:
        check_rank("input", x, rank, math.inf)
        if x.size:
            for axis in range(-rank, 0):
                x = np.fft.ifft(x, axis=axis) if inverse else np.fft.fft(x, axis=axis)
        return x


transform("FFT", 1, inverse=False)
transform("IFFT", 1, inverse=True)
transform("FFT2D", 2, inverse=False)
transform("IFFT2D", 2, inverse=True)


def _signal_length(fft_length: Array, real: DType, spectrum: DType) -> int:
    require(spectrum.real_dtype is real, "'Treal' and 'Tcomplex' must have the same precision")
    lengths = shape_from("fft_length", fft_length)
    require(len(lengths) == 1, "'fft_length' must hold one length")
    return lengths[0]


def _check_width(x: Array, needed: int) -> None:
    """A longer input is cropped, but a shorter one is not padded unless it is empty."""
    check_rank("input", x, 1, math.inf)
    require(
        not 0 < x.shape[-1] < needed,
        f"'fft_length' needs {needed} elements along the last axis of 'input'",
    )


@op(
    "RFFT",
    "input: Treal; fft_length: int32",
    "output: Tcomplex",
    REAL_AND_SPECTRUM,
    samples=[
        Sample(rand(2, 8), [8], **SINGLE),
        Sample(rand(7), [5], **DOUBLE),
        Sample(rand(0, 4), [4], **SINGLE),
        Sample(rand(3), [4], fails=True),
    ],
)
def rfft(x: Array, fft_length: Array, *, Treal: DType, Tcomplex: DType) -> Array:
    length = _signal_length(fft_length, Treal, Tcomplex)
    _check_width(x, length)
    if not x.size or not length:
        return np.zeros((*x.shape[:-1], length and length // 2 + 1), Tcomplex._numpy)
    return np.fft.rfft(x, length)


@op(
    "IRFFT",
    "input: Tcomplex; fft_length: int32",
    "output: Treal",
    REAL_AND_SPECTRUM,
    samples=[
        Sample(rand(2, 5), [8], **SINGLE),
        Sample(rand(4), [5], **DOUBLE),
        Sample(rand(0, 3), [4], **SINGLE),
        Sample(rand(3), [6], fails=True),
    ],
)
def irfft(x: Array, fft_length: Array, *, Treal: DType, Tcomplex: DType) -> Array:
    length = _signal_length(fft_length, Treal, Tcomplex)
    _check_width(x, length // 2 + 1)
    if not x.size or not length:
        return np.zeros((*x.shape[:-1], length), Treal._numpy)
    return np.fft.irfft(x, length)
