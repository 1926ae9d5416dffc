"""Kernels that plugins register for a type of physical device, and choosing among them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tfe.runtime.dtypes import DType

if TYPE_CHECKING:
    from tfe.runtime.call import Call, Usage
    from tfe.runtime.device import Device, Run


class PluginKernel:
    device_type: str
    constraints: Mapping[str, Sequence[DType]]  # The dtypes that it takes, by attribute.
    host_memory: frozenset[str]  # The arguments that it wants in host memory on an accelerator.
    priority: int
    label: str  # Unless empty, only a call whose `_kernel` attribute says so gets this kernel.

    def prepare(self, call: "Call", device: "Device") -> "Run":
        """The Run gets tensors on the device, with their values in either kind of memory."""
        raise NotImplementedError

    def fits(self, usage: "Usage", device_type: str | None) -> bool:
        if device_type != self.device_type or usage.attrs.get("_kernel", "") != self.label:
            return False
        values = ((usage.attrs.get(name), allowed) for name, allowed in self.constraints.items())
        return all({*(v if type(v) is tuple else (v,))} <= {*allowed} for v, allowed in values)


def best_kernel(usage: "Usage", device_type: str | None) -> PluginKernel | None:
    fitting = [kernel for kernel in usage.op.plugin_kernels if kernel.fits(usage, device_type)]
    return max(fitting, key=lambda kernel: kernel.priority, default=None)
