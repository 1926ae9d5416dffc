"""Context: the devices, named resources and policies that ops run under."""

import enum
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Self

from tfe.runtime import errors, late, names, plans, process
from tfe.runtime.cpu import HOST, Cpu, cpu
from tfe.runtime.custom import Custom, CustomDevice
from tfe.runtime.device import Device
from tfe.runtime.names import DeviceSpec
from tfe.runtime.state import Observer, everywhere, scoped, state
from tfe.runtime.tensor import Tensor

MAX_CPUS = 1024

# Each is called with every new context.
on_new_context: list[Callable[["Context"], None]] = []


class Policy(enum.IntEnum):
    """What happens when an op's input is on another physical device than the op."""

    EXPLICIT = 0
    WARN = 1
    SILENT = 2
    SILENT_FOR_INT32 = 3


class _PerThread(threading.local):
    policy: Policy | None = None
    registered: list[Custom] | None = None  # By the plugin that is being loaded.
    entered: tuple[AbstractContextManager[Any], ...] = ()


class _PlacementLog(Observer):
    def __init__(self, context: "Context") -> None:
        self.context = context

    def op(
        self, plan: plans.Plan, inputs: list[Tensor], proceed: Callable[[], list[Tensor]]
    ) -> list[Tensor]:
        if plan.call.context is self.context:
            process.log(f"Executing op {plan.call.op.name} in device {plan.device.name}")
        return proceed()


class Context:
    """Owns devices and named variables. Many threads may use one at once.

    `with context:` makes it this thread's current context, and closes it at the end.
    """

    def __init__(
        self,
        *,
        cpus: int = 1,
        device_policy: str = "silent",
        soft_placement: bool = False,
        log_placement: bool = False,
    ) -> None:
        self.physical: list[Cpu] = []
        self.custom: dict[str, Custom] = {}
        self.composites: dict[tuple[Device, ...], Device] = {}
        self.resources: dict[Hashable, Any] = {}  # Named variables and the like.
        self.kernel_state: dict[Hashable, Any] = {}  # Such as how far a seeded op has got.
        self.soft_placement = soft_placement
        self._placement_log: _PlacementLog | None = None
        self.default_policy = _policy(device_policy)
        self.thread = _PerThread()
        self.steps = 0  # Begun and not yet ended.
        self.closed = False
        self.on_close = ExitStack()
        self._lock = threading.Lock()
        self._closing = False
        self.set_cpus(cpus)
        self.log_placement(log_placement)
        try:
            for prepare in on_new_context:
                prepare(self)
        except BaseException:
            self.close()
            raise

    def list_devices(self) -> list[str]:
        """The full names of the physical devices, then of the custom ones."""
        return [device.name for device in self.physical] + list(self.custom)

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """Makes this the thread's current context for a while, and leaves it open."""
        self.check_open()
        with scoped(context=self, device=""):
            yield self

    def close(self) -> None:
        """Deletes the custom devices and named variables. Tensors on a CPU stay usable."""
        with self._lock:
            if self._closing:
                return
            self._closing = True
        try:
            _with_devices.pop(self, None)
            self.delete_devices(self.custom.values())
        finally:
            self.closed = True
            self.on_close.close()
            self.log_placement(False)
            self.resources.clear()
            plans.forget()

    def as_pointer(self) -> int:
        """This context as a TFE_Context*, valid until it is closed from either side."""
        self.check_open()
        return late.to_pointer(self)

    @staticmethod
    def from_pointer(address: int) -> "Context":
        """The context behind a TFE_Context*. Its owner does not change."""
        context: Context = late.from_pointer(address, "TFE_Context")
        return context

    def __enter__(self) -> Self:
        scope = self.as_default()
        scope.__enter__()
        self.thread.entered += (scope,)
        return self

    def __exit__(self, *exception: object) -> None:
        *outer, scope = self.thread.entered
        self.thread.entered = tuple(outer)
        scope.__exit__(None, None, None)
        if not outer:
            self.close()

    # ---- The rest is internal. ----

    @property
    def policy(self) -> Policy:
        return self.default_policy if self.thread.policy is None else self.thread.policy

    def check_open(self) -> None:
        if self.closed:
            raise errors.FailedPreconditionError("the context was closed [context-deleted]")

    def set_cpus(self, count: int, where: DeviceSpec = HOST.spec) -> None:
        if not 1 <= count <= MAX_CPUS:
            raise errors.InvalidArgumentError(
                f"a context has 1 to {MAX_CPUS} CPUs, not {count} [bad-count]"
            )
        self.physical = [cpu(where._replace(type="CPU", id=index)) for index in range(count)]
        plans.forget()

    def log_placement(self, enable: bool) -> None:
        with self._lock:
            if self._placement_log:
                everywhere.remove(self._placement_log)
            self._placement_log = _PlacementLog(self) if enable else None
            if self._placement_log:
                everywhere.append(self._placement_log)

    def register(self, callbacks: CustomDevice, name: str) -> Custom:
        spec = names.parse(name)
        if not spec.is_full:
            raise errors.InvalidArgumentError(
                f"{name!r} is not a full device name, such as '{names.LOCAL}/device:CUSTOM:0' [bad-device-name]"
            )
        device = Custom(spec, self, callbacks)
        with self._lock:
            if self._closing:
                raise errors.FailedPreconditionError("the context was closed [context-deleted]")
            if device.name in self.list_devices():
                raise errors.AlreadyExistsError(
                    f"there is already a device named {device.name} [name-taken]"
                )
            callbacks._attach(device)
            self.custom = {**self.custom, device.name: device}  # Readers take no lock.
            _with_devices[self] = None
        if self.thread.registered is not None:
            self.thread.registered.append(device)
        plans.forget()
        return device

    def _unregister(self, device: Custom) -> None:
        try:
            device.delete()
        finally:
            with self._lock:
                self.custom = {
                    name: other for name, other in self.custom.items() if other is not device
                }
            plans.forget()

    def delete_devices(self, devices: Iterable[Custom]) -> None:
        """Newest first, so that a device goes before those that it forwards to."""
        with ExitStack() as stack:  # One that raises does not keep the others alive.
            for device in devices:
                stack.callback(self._unregister, device)

    @contextmanager
    def undoing_registrations_on_failure(self) -> Iterator[None]:
        outer, self.thread.registered = self.thread.registered, []
        try:
            yield
        except BaseException:
            self.delete_devices(device for device in self.thread.registered if not device.deleted)
            raise
        finally:
            self.thread.registered = outer

    def own(self, device: Custom) -> Custom:
        """Returns the device if this context can use it."""
        device.check_alive()
        if device.context is not self:
            raise errors.InvalidArgumentError(
                f"the tensor is on {device.name} of another context [wrong-context]"
            )
        return device

    def resolve(self, spec: DeviceSpec) -> str:
        """The full name that a short name in Python stands for, if a device matches."""
        custom = sorted(self.custom.values(), key=lambda device: device.spec.id or 0)
        matches = (device.name for device in (*self.physical, *custom) if spec.matches(device.spec))
        return next(matches, str(spec)) if spec.type else str(spec)

    def no_such_device(self, name: str) -> errors.OpError:
        hint = " (in C, a custom device needs its full name)" if self.custom else ""
        return errors.InvalidArgumentError(
            f"no device matches {name!r}; there are {', '.join(self.list_devices())}{hint} [unknown-device]"
        )


def _policy(name: str) -> Policy:
    try:
        return Policy[name.upper()]
    except (KeyError, AttributeError):
        choices = ", ".join(repr(policy.name.lower()) for policy in Policy)
        raise errors.BadValueError(f"{name!r} is no device policy; use one of {choices}") from None


_with_devices: dict[Context, None] = {}
_default_lock = threading.RLock()


def current_context() -> Context:
    """The context of this thread's innermost scope, or else the process's default one."""
    context = state.context
    if context is not None and not (context.closed and context is type(state).context):
        return context
    with _default_lock:
        default = type(state).context
        if default is None or default.closed:
            default = type(state).context = Context()
        return default


@process.on_python_exit
def _delete_all_devices() -> None:
    for context in reversed(list(_with_devices)):
        context.delete_devices(context.custom.values())
