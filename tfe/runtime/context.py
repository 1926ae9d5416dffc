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
from tfe.runtime.executors import Executor
from tfe.runtime.names import DeviceSpec
from tfe.runtime.placement_log import PlacementLog
from tfe.runtime.state import everywhere, scoped, state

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
    executor: Executor | None = None
    registered: list[Custom] | None = None  # By the plugin that is being loaded.
    entered: tuple[AbstractContextManager[Any], ...] = ()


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
        enable_async: bool = False,
        operation_timeout: float = 30,
    ) -> None:
        self.physical: list[Cpu] = [HOST]
        self.custom: dict[str, Custom] = {}
        self.composites: dict[tuple[Device, ...], Device] = {}
        self.resources: dict[Hashable, Any] = {}  # Named variables and the like.
        self.kernel_state: dict[Hashable, Any] = {}  # Such as how far a seeded op has got.
        self.soft_placement = soft_placement
        self._placement_log: PlacementLog | None = None
        self.default_policy = _policy(device_policy)
        self.thread = _PerThread()
        self.operation_timeout = operation_timeout  # In seconds, for ops that wait.
        self.default_executor = Executor(enable_async)
        self.thread_executors: dict[int, Executor] = {}  # The asynchronous ones, by thread.
        self.may_be_async = enable_async  # Until it is, plans need not look for an executor.
        self.steps = 0  # Begun and not yet ended.
        self.closed = False
        self.on_close = ExitStack()
        self._lock = threading.Lock()
        self.closing = False
        self.add_cpus(cpus, HOST.spec)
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

    def find_device(self, name: str) -> str:
        """The full name of the first device that a name such as "CPU:1" or "CUSTOM" matches."""
        full = self.resolve(names.parse_short(name))
        if full not in self.list_devices():
            raise self.no_such_device(name)
        return full

    def add_device(self, device: CustomDevice, name: str) -> str:
        """Registers a Python device under a full name or a short one. Returns the full one."""
        if device._registration:
            raise errors.AlreadyExistsError(
                f"this device is already registered as {device.name} [name-taken]"
            )
        try:
            return self.register(device, names.complete(name)).name
        except errors.OpError:
            device.delete_device()
            raise

    def custom_device(self, name: str) -> CustomDevice | None:
        """The custom device that has this full name, if any does."""
        return self.custom[name].callbacks if name in self.custom else None

    @contextmanager
    def device_policy(self, policy: str) -> Iterator[None]:
        """Gives this thread another placement policy for a while."""
        before, self.thread.policy = self.thread.policy, _policy(policy)
        try:
            yield
        finally:
            self.thread.policy = before

    @property
    def executor(self) -> Executor:
        """The executor for this thread's ops."""
        return self.thread.executor or self.default_executor

    @executor.setter
    def executor(self, executor: Executor) -> None:
        self.thread_executors.pop(threading.get_ident(), None)
        if executor.is_async():
            self.thread_executors[threading.get_ident()] = executor
            if not self.may_be_async:
                self.may_be_async = True
                plans.forget()
        self.thread.executor = executor

    @contextmanager
    def executor_scope(self, executor: Executor) -> Iterator[None]:
        """Gives this thread another executor for a while."""
        before, self.executor = self.executor, executor
        try:
            yield
        finally:
            self.executor = before

    def async_wait(self) -> None:
        """Waits for the executors of every thread. Raises the first error, and clears them all."""
        failures = []
        for executor in self._executors():
            try:
                executor.wait()
            except errors.OpError as error:
                failures.append(error)
                executor.clear_error()
        if failures:
            raise failures[0]

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """Makes this the thread's current context for a while, and leaves it open."""
        self.check_open()
        with scoped(context=self, device=""):
            yield self

    def close(self) -> None:
        """Waits for pending ops, then deletes devices and named variables. CPU tensors live on."""
        with self._lock:
            if self.closing:
                return
            self.closing = True
        try:
            for executor in self._executors():
                executor._finish()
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

    def _executors(self) -> list[Executor]:
        return [*dict.fromkeys([self.default_executor, *self.thread_executors.values()])]

    def check_open(self) -> None:
        if self.closed:
            raise errors.FailedPreconditionError("the context was closed [context-deleted]")

    def add_cpus(self, count: int, where: DeviceSpec) -> None:
        """Brings the context from one CPU to `count`."""
        if not 1 <= count <= MAX_CPUS:
            raise errors.InvalidArgumentError(
                f"a context has 1 to {MAX_CPUS} CPUs, not {count} [bad-count]"
            )
        added = [cpu(where._replace(type="CPU", id=index)) for index in range(1, count)]
        with self._lock:
            for name in {device.name for device in added}.intersection(self.list_devices()):
                raise errors.InvalidArgumentError(
                    f"there is already a device named {name} [name-taken]"
                )
            self.physical = [*self.physical, *added]
        plans.forget()

    def log_placement(self, enable: bool) -> None:
        with self._lock:
            if self._placement_log:
                everywhere.remove(self._placement_log)
            self._placement_log = PlacementLog(self) if enable else None
            if self._placement_log:
                everywhere.append(self._placement_log)

    def register(self, callbacks: CustomDevice, name: str) -> Custom:
        spec = names.parse(name)
        if not spec.is_full:
            raise errors.InvalidArgumentError(
                f"{name!r} is not a full device name, such as "
                f"'{names.LOCAL}/device:CUSTOM:0' [bad-device-name]"
            )
        device = Custom(spec, self, callbacks)
        with self._lock:
            if self.closing:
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

    def exact_device(self, name: str) -> Device:
        """For copies, which take a full name, or "CPU:0" with or without "/device:"."""
        short = name.removeprefix("/device:")
        physical = (d for d in self.physical if name in (d.name, "") or short == d.spec.short)
        device = self.custom.get(name) or next(physical, None)
        if device is None:
            raise self.no_such_device(name)
        return device

    def resolve(self, spec: DeviceSpec) -> str:
        """The full name that a short name in Python stands for, if a device matches."""
        custom = sorted(self.custom.values(), key=lambda device: device.spec.id or 0)
        matches = (device.name for device in (*self.physical, *custom) if spec.matches(device.spec))
        return next(matches, str(spec)) if spec.type else str(spec)

    def no_such_device(self, name: str) -> errors.OpError:
        hint = " (in C, a custom device needs its full name)" if self.custom else ""
        return errors.InvalidArgumentError(
            f"no device matches {name!r}; there are "
            f"{', '.join(self.list_devices())}{hint} [unknown-device]"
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
