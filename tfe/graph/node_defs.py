"""Reading NodeDefs, whether they are a graph's or a function's."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tfe.graph.schedule import cycle_error
from tfe.io.attr_values import read_attr
from tfe.runtime import errors, names
from tfe.runtime.attrs import to_text
from tfe.runtime.registry import OpDef


def by_name(nodes: Iterable[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for node in nodes:
        if found.setdefault(node.name, node) is not node:
            raise errors.InvalidArgumentError(
                f"two nodes are named {node.name!r:.200} [name-taken]"
            )
    return found


def source_name(text: str) -> str:
    """The node that an input such as "^a", "a:1" or "a:output:0" comes from."""
    return text.removeprefix("^").partition(":")[0]


def unknown_input(user: str, text: str, known: Iterable[str]) -> errors.OpError:
    return errors.InvalidArgumentError(
        f"{user} needs {text!r:.200}, but no node has that name"
        f"{names.suggest(source_name(text), known)} [unknown-node]"
    )


def read_attrs(node: Any, op: OpDef) -> dict[str, Any]:
    """One that the op does not have, as a newer version may add, is kept if it can be read."""
    attrs, defined = {}, op.signature.attrs
    for entry in node.attr:
        name = to_text(entry.key)
        try:
            attrs[name] = read_attr(entry.value)
        except errors.OpError as error:
            if name not in defined:
                continue
            if entry.value.WhichOneof("value") or not defined[name].is_list:
                raise errors.InvalidArgumentError(
                    f"node {node.name!r:.200}: attribute {name!r}: {error}"
                ) from None
            attrs[name] = ()  # Old writers leave an empty list unset.
    return attrs


def named_functions(attrs: Iterable[Any]) -> Iterator[str]:
    """The functions that the entries of a map of attributes name."""
    stack = list(attrs)
    while stack:
        value = stack.pop().value
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield to_text(function.name)
            stack += function.attr


def closure(start: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    found, stack = set(), list(start)
    while stack:
        name = stack.pop()
        if name not in found:
            found.add(name)
            stack += edges[name]
    return found


def users_of(sources: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {name: [] for name in sources}
    for name, before in sources.items():
        for source in before:
            users[source].append(name)
    return users


def in_order(sources: Mapping[str, Sequence[str]]) -> list[str]:
    """Each name after its sources, and otherwise as they are listed."""
    users, places = users_of(sources), {name: place for place, name in enumerate(sources)}
    waiting = {name: len(before) for name, before in sources.items()}
    ready = [(places[name], name) for name, count in waiting.items() if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for name in users[order[-1]]:
            waiting[name] -= 1
            if not waiting[name]:
                heapq.heappush(ready, (places[name], name))
    if len(order) == len(sources):
        return order
    path: dict[str, int] = {}
    name = next(filter(waiting.get, waiting))
    while name not in path:
        path[name] = len(path)
        name = next(filter(waiting.get, sources[name]))
    raise cycle_error(list(path)[path[name] :])
