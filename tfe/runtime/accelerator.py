"""Accelerators: physical devices whose memory the host cannot read.

A tensor on one holds a DeviceArray, or a NumPy array if its value is in host memory, as those of
resources and strings always are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tfe.runtime.device import Device
from tfe.runtime.dtypes import Array


class DeviceMemory:
    """A block that goes back to its device once nothing holds it and no stream uses it."""

    device: "Accelerator"
    address: int  # The plugin's own name for it, which is what TF_TensorData gives a kernel.
    size: int


class DeviceArray(NamedTuple):
    """Dense elements at the start of a block."""

    memory: DeviceMemory
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Accelerator(Device):
    stream: Any  # The SP_Stream of its kernels. Copies keep their place in its order.

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DeviceArray:
        raise NotImplementedError

    def from_host(self, array: Array) -> DeviceArray:
        raise NotImplementedError

    def to_host(self, array: DeviceArray) -> Array:
        """Waits for the kernels that were enqueued before."""
        raise NotImplementedError

    def duplicate(self, array: DeviceArray) -> DeviceArray:
        raise NotImplementedError

    def keep_until_done(self, *values: object) -> None:
        """Keeps what a kernel used alive until the stream has finished its work so far."""
        raise NotImplementedError
