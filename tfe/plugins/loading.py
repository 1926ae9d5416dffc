"""Loading a plugin into a context."""

import os

from tfe.bridge import objects
from tfe.bridge.library import ffi
from tfe.bridge.statuses import Status
from tfe.plugins.libraries import find_symbol, open_library
from tfe.runtime import errors
from tfe.runtime.attrs import to_bytes
from tfe.runtime.context import Context


def load(context: Context, path: str, options: str, *, from_environment: bool = False) -> None:
    context.check_open()
    if not path or "\0" in path + options:
        raise errors.BadValueError(
            "the plugin's path is empty, or it or the options hold a NUL [bad-plugin]"
        )
    path = os.path.abspath(path)
    address = find_symbol(open_library(path), "TFE_InitPlugin")
    if address is None:
        raise errors.NotFoundError(
            f"{path!r} is not a plugin: it does not export TFE_InitPlugin; define that after "
            "including tfe/plugin.h [bad-plugin]"
        )
    # The address is the same through any link to the file.
    key, claim = ("plugin", address, options), [from_environment]
    earlier = context.resources.setdefault(key, claim)
    if earlier is not claim:
        if earlier != [True]:
            raise errors.AlreadyExistsError(
                f"{path!r} is already loaded into this context with the options "
                f"{options!r} [plugin-twice]"
            )
        earlier[:] = claim  # TFE_PLUGINS must not break a program that loads the plugin itself.
        return
    try:
        _initialize(context, address, options)
    except BaseException:
        context.resources.pop(key, None)
        raise


def _initialize(context: Context, address: int, options: str) -> None:
    text = ffi.new("char[]", to_bytes(options))
    params = ffi.new(
        "TFE_PluginParams*", {"context": objects.context_ref(context), "options": text}
    )
    params.struct_size = ffi.sizeof("TFE_PluginParams")
    init = ffi.cast("void (*)(TFE_PluginParams*, Ref)", address)
    with context.undoing_registrations_on_failure(), Status() as status:
        init(params, status)


def load_from_environment(context: Context) -> None:
    """TFE_PLUGINS has paths apart by colons, and a `?` after a path starts its options."""
    for entry in filter(None, map(str.strip, os.environ.get("TFE_PLUGINS", "").split(os.pathsep))):
        path, _, options = (entry, "", "") if os.path.exists(entry) else entry.partition("?")
        try:
            load(context, path, options, from_environment=True)
        except errors.OpError as error:
            raise errors.from_code(error.error_code, f"TFE_PLUGINS: {error}") from None
