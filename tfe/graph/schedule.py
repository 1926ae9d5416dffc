"""Which nodes a run needs, and in what order."""

import heapq
from collections.abc import Container, Iterable, Iterator, Sequence

from tfe.graph.graph import Node, Output
from tfe.runtime import errors

_PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")


def sources(node: Node, fed: Container[Output]) -> Iterator[Node]:
    """The nodes that must run before this one."""
    yield from (source.node for source in node.inputs if source not in fed)
    yield from (other for other in node.control_inputs if not _is_replaced(other, fed))


def _is_replaced(node: Node, fed: Container[Output]) -> bool:
    return node.op.name in _PLACEHOLDERS and node.outputs[0] in fed


def needed(fed: Container[Output], fetches: Sequence[Output], targets: Sequence[Node]) -> set[Node]:
    stack = [output.node for output in fetches if output not in fed]
    stack += targets
    found = set()
    while stack:
        node = stack.pop()
        if node not in found:
            found.add(node)
            stack += sources(node, fed)
    return found


def in_order(nodes: Iterable[Node], fed: Container[Output]) -> list[Node]:
    """Each after its sources, and otherwise as they were added: so reads precede later writes."""
    waiting, followers = {}, {node: list[Node]() for node in nodes}
    for node in followers:
        before = set(sources(node, fed))
        waiting[node] = len(before)
        for source in before:
            followers[source].append(node)
    ready = sorted((node.id, node) for node, count in waiting.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for node in followers[order[-1]]:
            waiting[node] -= 1
            if not waiting[node]:
                heapq.heappush(ready, (node.id, node))
    if len(order) < len(waiting):
        raise _cycle({node for node, count in waiting.items() if count}, fed)
    return order


def _cycle(stuck: set[Node], fed: Container[Output]) -> errors.OpError:
    path: dict[Node, int] = {}
    node = min(stuck, key=lambda node: node.id)
    while node not in path:
        path[node] = len(path)
        node = next(source for source in sources(node, fed) if source in stuck)
    return cycle_error([other.name for other in list(path)[path[node] :]])


def cycle_error(names: Sequence[str]) -> errors.OpError:
    """Each of the nodes needs the next, and the last needs the first."""
    shown = [*map(repr, names[:8]), *["..."] * (len(names) > 8), repr(names[0])]
    return errors.InvalidArgumentError(
        f"the graph has a cycle: {' needs '.join(shown)} [graph-cycle]"
    )
