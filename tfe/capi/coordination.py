"""The coordination service, for programs and for kernels."""

import math

from tfe.bridge.library import Pointer, check_empty, fill_buffer
from tfe.io.coordination.service import service
from tfe.runtime.attrs import to_bytes
from tfe.runtime.context import Context


def TFE_InsertConfigKeyValue(context: Context, key: str, value: str) -> None:
    service().insert(to_bytes(key), to_bytes(value))


def TFE_GetConfigKeyValue(context: Context, key: str, timeout_ms: int, buffer: Pointer) -> None:
    check_empty(buffer)  # Before a wait that may be long.
    seconds = timeout_ms / 1000 if timeout_ms > 0 else math.inf
    fill_buffer(buffer, service().get(context, to_bytes(key), seconds))


def TFE_DeleteConfigKeyValue(context: Context, key: str) -> None:
    service().delete(to_bytes(key))


def TFE_WaitAtBarrier(context: Context, name: str, timeout_ms: int) -> None:
    service().wait_at_barrier(context, to_bytes(name), timeout_ms)
