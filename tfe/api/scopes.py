"""Choosing where ops run, and adding places for them to run."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from tfe.runtime import errors, names
from tfe.runtime.context import Context, current_context
from tfe.runtime.custom import CustomDevice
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


def load_plugin(path: str | os.PathLike[str], options: str = "") -> list[str]:
    """Loads a C plugin into the current context. Returns the names of the devices that it added."""
    from tfe.plugins import loading

    if not isinstance(options, str):
        raise errors.BadTypeError(
            f"a plugin's options are a string, not a {type(options).__name__}"
        )
    context = current_context()
    before = context.custom
    loading.load(context, os.fsdecode(path), options)
    return [name for name in context.custom if name not in before]


def register_custom_device(device: Any, device_name: str, device_info: Any = None) -> str:
    """Adds a device to the current context, and returns its full name.

    `device` is a CustomDevice, or a capsule named "TFE_CustomDevice" with its `device_info` in one
    named "TFE_CustomDevice_DeviceInfo". The name is full, or short as in "CUSTOM:0".
    """
    context = current_context()
    if not isinstance(device, CustomDevice):
        from tfe.plugins import capsules

        name = _complete(device_name)
        capsules.register(context, device, name, device_info)
    elif device._registration:
        raise errors.AlreadyExistsError(
            f"this device is already registered as {device.name} [name-taken]"
        )
    else:
        name = _register(context, device, _complete(device_name))
    return name


def _register(context: Context, device: CustomDevice, name: str) -> str:
    try:
        return context.register(device, name).name
    except errors.OpError:
        device.delete_device()
        raise


def _complete(name: str) -> str:
    """The full name for a short one. Any other is left for registration to judge."""
    try:
        spec = names.parse_short(name)
    except errors.BadValueError:
        return str(name)
    if name.startswith("/") or not spec.type:
        return name
    return str(spec._replace(id=spec.id or 0).within(names.parse(names.LOCAL)))
