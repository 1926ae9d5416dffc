"""Every op as a function, with TensorFlow's argument names: `raw_ops.AddV2(x=a, y=b)`."""

from typing import Any as _Any

from tfe.runtime import raw as _raw
from tfe.runtime import registry as _registry


def __getattr__(name: str) -> _Any:
    function = globals()[name] = getattr(_raw.ops, name)
    return function


def __dir__() -> list[str]:
    return list(_registry.all_ops())
