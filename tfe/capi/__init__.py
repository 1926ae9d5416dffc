"""The bodies of the C functions that are not in csrc/. Each has its function's name."""

import importlib

from tfe.bridge import marshal
from tfe.bridge.library import DESCRIPTION, PACKAGE

# A header's modules are imported when C first calls one of its functions.
MODULES = {
    "records.h": ["upcalls", "execute"],
    "tensorflow/c/c_api_devices.h": ["device_lists"],
    "tensorflow/c/c_api_graph.h": ["graphs"],
    "tensorflow/c/c_api_builder.h": ["builder"],
    "tensorflow/c/c_api_operations.h": ["operations"],
    "tensorflow/c/c_api_attrs.h": ["operation_attrs"],
    "tensorflow/c/c_api_export.h": ["exports"],
    "tensorflow/c/c_api_debug.h": ["exports"],
    "tensorflow/c/c_api_import.h": ["imports"],
    "tensorflow/c/c_api_functions.h": ["functions"],
    "tensorflow/c/eager/c_api_functions.h": ["functions"],
    "tensorflow/c/c_api_session.h": ["sessions"],
    "tensorflow/c/c_api_deprecated_session.h": ["deprecated_sessions"],
    "tensorflow/c/c_api_api_defs.h": ["api_defs"],
    "tensorflow/c/c_api_handle_data.h": ["handle_data"],
    "tensorflow/c/c_api_op_queries.h": ["op_queries"],
    "tensorflow/c/c_api_bindings.h": ["bindings"],
    "tensorflow/c/c_api.h": ["bindings"],
    "tensorflow/c/experimental/grappler/grappler.h": ["exports"],
    "tensorflow/c/c_api_saved_model.h": ["saved_models"],
    "tensorflow/c/c_api_libraries.h": ["libraries"],
    "tensorflow/c/c_api_queues.h": ["queues"],
    "tensorflow/c/c_api_gradients.h": ["gradients"],
    "tensorflow/c/eager/c_api_unified_experimental.h": ["unified"],
    "tfe/graphs.h": ["sessions"],
    "tensorflow/c/c_api_checkpoint.h": ["checkpoints"],
    "tensorflow/c/eager/c_api.h": ["contexts", "handles", "ops"],
    "tensorflow/c/eager/c_api_experimental.h": ["contexts", "executors", "handles", "ops"],
    "tensorflow/c/eager/c_api_coordination.h": ["coordination"],
    "tfe/parallel_device.h": ["parallel_device"],
    "tensorflow/c/eager/c_api_monitoring.h": ["monitoring"],
    "tensorflow/c/eager/dlpack.h": ["dlpack"],
    "tensorflow/c/env.h": ["env"],
    "tensorflow/c/c_api_filesystems.h": ["env"],
    "tensorflow/c/ops.h": ["op_definitions"],
    "tensorflow/c/kernels.h": ["kernels"],
    "tensorflow/c/kernels_construction.h": ["kernel_construction"],
    "tensorflow/c/kernels_context.h": ["kernel_context"],
    "tensorflow/c/kernels_experimental.h": ["kernel_variables"],
    "tensorflow/c/experimental/next_pluggable_device/c_api.h": ["kernel_state", "coordination"],
    "tfe/plugin.h": ["plugin"],
    "tfe/tape.h": ["tape"],
}


def bind(header: str, build: str) -> None:
    """Called by csrc/start.c."""
    if build != DESCRIPTION["build"]:
        raise ImportError(f"the tfe in {PACKAGE} is another version than the libtfe.so in use")
    bodies = {}
    for module in MODULES[header]:
        bodies.update(vars(importlib.import_module(f"{__name__}.{module}")))
    for name, (result, arguments) in DESCRIPTION["headers"][header].items():
        marshal.serve(name, bodies.get(name), result, arguments)
