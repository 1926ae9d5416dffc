"""Taking back what a plugin has registered, if it is then refused."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class _Loading(threading.local):
    undo: ExitStack | None = None


_loading = _Loading()


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """If the block raises, what this thread registered within it is undone, newest first."""
    outer = _loading.undo
    try:
        with ExitStack() as _loading.undo:
            yield
            kept = _loading.undo.pop_all()
        if outer is not None:
            outer.push(kept)
    finally:
        _loading.undo = outer


def on_refusal(undo: Callable[[], object]) -> None:
    """Call after each registration. Outside the loading of a plugin, it does nothing."""
    if _loading.undo is not None:
        _loading.undo.callback(undo)
