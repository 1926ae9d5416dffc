"""Joins the layers when `tfe` is imported, and acts on the environment's switches."""

import importlib
import os
from typing import Any

from tfe import ops
from tfe.api.tracing import trace_until_exit
from tfe.bridge import capsules, leaks, pointers
from tfe.runtime import context, forking, late, registry


def _load_listed_plugins(new: context.Context) -> None:
    if os.environ.get("TFE_PLUGINS"):
        from tfe.plugins import loading

        loading.load_from_environment(new)


def _call_with_functions(*arguments: Any) -> list[Any]:
    from tfe.graph.branches import call_with_functions

    return call_with_functions(*arguments)


def _rerunning_step(*arguments: Any) -> Any:
    from tfe.autodiff.calls import rerunning_step

    return rerunning_step(*arguments)


def _load_gradient_op(name: str | None) -> None:
    """It runs a tape, so it cannot lie among the families of ops."""
    if name in (None, "SymbolicGradient"):
        importlib.import_module("tfe.autodiff.calls")


def start() -> None:
    late.call_with_functions, late.rerunning_step = _call_with_functions, _rerunning_step
    registry.loaders += [ops.load, _load_gradient_op]
    pointers.install()
    capsules.install()
    forking.install()
    leaks.report_at_exit()
    context.on_new_context.append(_load_listed_plugins)
    if path := os.environ.get("TFE_TRACE"):
        trace_until_exit(path.replace("%p", str(os.getpid())))
