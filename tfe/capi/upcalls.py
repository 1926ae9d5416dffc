"""csrc/records.h: what the functions that are written in C ask of Python."""

from tfe.bridge import arrays, leaks, objects
from tfe.bridge.library import Pointer, ffi, fill_buffer, intern
from tfe.capi.handles import plain_host_tensor
from tfe.plugins import custom_device
from tfe.runtime import names, registry
from tfe.runtime.cpu import Cpu
from tfe.runtime.errors import InvalidArgumentError
from tfe.runtime.process import finish_work, write_reports

__all__ = ["finish_work", "write_reports"]


def look_up_op(context: int, text: str) -> Pointer:
    op = objects.table[context].scope.look_up(text)
    name, inputs = intern(text), op.signature.inputs[:64]
    name.list_inputs = sum(1 << index for index, arg in enumerate(inputs) if arg.is_list)
    name.is_op = op is registry.find(text)  # A function is one context's, and may be removed.
    return name


def parse_device_name(text: str) -> Pointer:
    canonical = intern(str(names.parse(text)))
    intern(text).as_device = canonical
    return canonical


def add_device(context: int, name: str, callbacks: Pointer, info: Pointer) -> None:
    custom_device.register(objects.table[context], name, callbacks, info)


def handle_on_device(context: int, name: str, ref: int) -> int:
    device = objects.table[context].exact_device(name)
    if not isinstance(device, Cpu):
        raise InvalidArgumentError(
            f"{name} is a custom device; use TFE_NewCustomDeviceTensorHandle [wrong-device]"
        )
    tensor = arrays.from_c(ref)
    return objects.handle_for(tensor._moved(device.kind(tensor.dtype)))


def host_pointer(handle: int) -> Pointer:
    array = arrays.expose(plain_host_tensor(objects.tensor_of(handle)))
    return ffi.cast("void*", arrays.address_of(array))


def spoil_description(description: int, message: str) -> None:
    objects.table[description].spoil(message)


def note_stack(ref: int, deleted: bool, frames: Pointer, count: int) -> None:
    leaks.note(ref, deleted, ffi.unpack(frames, count))


def describe_deletion(ref: int, text: Pointer) -> None:
    fill_buffer(text, leaks.where_deleted(ref).encode())
