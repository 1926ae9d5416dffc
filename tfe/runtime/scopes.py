"""The `device` scope."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from tfe.runtime import names
from tfe.runtime.state import scoped, state


def device(name: str | None) -> AbstractContextManager[None]:
    """A scope in which this thread's ops ask for a device, such as "CPU:1" or "CUSTOM".

    Scopes nest, and the inner one fills its missing parts from the outer. None asks for nothing.
    """
    return _device_scope(None if name is None else names.parse_short(name))


@contextmanager
def _device_scope(spec: names.DeviceSpec | None) -> Iterator[None]:
    with scoped(device="" if spec is None else str(spec.within(names.parse(state.device)))):
        yield
