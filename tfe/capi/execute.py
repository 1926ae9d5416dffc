"""The Python half of TFE_Execute. A small op spends its time in `run_op`, so that is kept flat."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tfe.bridge import objects, op_log, statuses
from tfe.bridge.library import Pointer, ffi, intern, lib, record, text
from tfe.bridge.marshal import unconverted
from tfe.bridge.objects import SMALL, table
from tfe.plugins.custom_device import CDevice
from tfe.runtime import dtypes, errors, plans, registry
from tfe.runtime.call import Call
from tfe.runtime.cpu import Cpu
from tfe.runtime.custom import Custom
from tfe.runtime.placement import make_plan
from tfe.runtime.plans import Plan, cache
from tfe.runtime.state import everywhere, state
from tfe.runtime.tensor import Tensor

# A longer signature holds a large attribute, which the cache should not keep.
MAX_SIGNATURE = 8192

_unpack: Callable[..., bytes] = ffi.unpack
_add_output = lib.tfe_add_output
_hand_over = lib.tfe_hand_over


class Entry(NamedTuple):
    plan: Plan
    arity: int
    outputs: int
    c_device: int  # Its ref, if the op can simply be handed to a C device.
    physical: int  # The address of its Name, if the op simply runs on a CPU.


@unconverted
def run_op(op: int, signature: Pointer, size: int, inputs: Pointer, room: int) -> int:
    try:
        key = _unpack(signature, size)
        plan, arity, count, c_device, physical = cache.get(key) or _prepare(op, key)
        if count > room:
            message = (
                f"{plan.call.op.name} has {count} outputs, but `*num_retvals` has room for {room}"
            )
            raise errors.InvalidArgumentError(f"{message} [output-room]")
        if not (state.observers or everywhere):
            if c_device:
                _hand_over(c_device, count)
                return 0
            if physical:
                if arity == 2:
                    tensors = [table[inputs[0]], table[inputs[1]]]
                else:
                    tensors = [table[inputs[index]] for index in range(arity)]
                for tensor in plan.run(tensors):
                    value = tensor._value
                    # A view may keep memory alive whose owner would notice a late release.
                    can_wait = value.base is None and value.nbytes < SMALL
                    table[_add_output(tensor._kind.site, can_wait)] = tensor
                return physical  # type: ignore[no-any-return]
        return _run_in_general(plan, op, [objects.tensor_of(inputs[i]) for i in range(arity)], room)
    except BaseException as error:
        statuses.report(error)
        return 0


def _run_in_general(plan: Plan, op: int, inputs: list[Tensor], room: int) -> int:
    if plan.choose:
        plan = plan.choose(inputs)
    device = plan.device
    if isinstance(device, Custom) and isinstance(device.callbacks, CDevice):
        # The device sees the caller's own op and room, as it does when no one is watching.
        execute = partial(device.callbacks.execute_c_op, op, room, plan.call.output_count)
        plan = Plan(plan.call, device, lambda _: device.invoke("execute", execute))
    for tensor in plans.launch(plan, inputs):
        lib.tfe_add_output_handle(objects.handle_for(tensor))
    return _address_of_name(device.name) if isinstance(device, Cpu) else 0


def _address_of_name(name: str) -> int:
    return int(ffi.cast("uintptr_t", intern(name)))


def _prepare(op: int, key: bytes) -> Entry:
    make = partial(_make_entry, record("Op", op))
    return plans.cached(key, make) if len(key) <= MAX_SIGNATURE else make()


def _make_entry(op: Pointer) -> Entry:
    name = text(op.name.text)
    if not lib.tfe_record(op.context):
        raise errors.FailedPreconditionError(
            f"the context of `op` ({name}) was deleted [context-deleted]"
        )
    kinds = [objects.kind_of_handle(op.inputs[index]) for index in range(op.input_count)]
    call = Call(
        table[op.context],
        registry.look_up(name),
        op_log.read_attrs(op),
        kinds,
        text(op.device.text),
    )
    plan = make_plan(call)
    device, c_device, physical = plan.device, 0, 0
    if device.id in objects.c_devices and not plan.choose:
        c_device = device.id
    elif isinstance(device, Cpu) and not any(
        dtype in dtypes.OBJECTS for dtype in call.output_dtypes
    ):
        physical = _address_of_name(device.name)
        for dtype in call.output_dtypes:
            objects.site_of(device.kind(dtype))
    return Entry(plan, len(kinds), call.output_count, c_device, physical)
