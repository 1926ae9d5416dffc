"""Queues: many threads, and every way that a wait can end."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfe
from tests.helpers import run_python
from tfe import raw_ops as ops

TYPES = [tfe.int32]


def new_queue(*values, **attrs):
    queue = ops.FIFOQueueV2(TYPES, [[]], **attrs)
    for value in values:
        ops.QueueEnqueueV2(queue, [value])
    return queue


def take(queue, n):
    return ops.QueueDequeueUpToV2(queue, n, TYPES)[0].numpy().tolist()


def size(queue):
    return int(ops.QueueSizeV2(queue))


def test_only_named_queues_are_shared(context):
    private, named = new_queue(1), new_queue(1, 2, shared_name="q")
    variable = ops.VarHandleOp(tfe.int32, [], shared_name="q")
    ops.AssignVariableOp(variable, 1)
    others = [new_queue(), new_queue(shared_name="q"), new_queue(shared_name="q", container="c")]
    assert [*map(size, [private, named, *others])] == [1, 2, 0, 2, 0]
    assert len(context.resources) == 3


def test_many_threads_lose_nothing():
    queue = new_queue(capacity=3)
    with ThreadPoolExecutor(8) as pool:
        takers = [pool.submit(lambda: [take(queue, 5) for _ in range(40)]) for _ in range(4)]
        for start in range(0, 800, 8):
            pool.submit(ops.QueueEnqueueManyV2, queue, [[*range(start, start + 8)]])
    taken = [value for taker in takers for batch in taker.result() for value in batch]
    assert sorted(taken) == [*range(800)]


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_wait_that_is_ended_takes_nothing(how):
    queue, manager, context = new_queue(1, 2), tfe.CancellationManager(), tfe.Context()

    def wait():
        with context.as_default(), manager.scope():
            take(queue, 3)

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait)
        while size(queue):
            time.sleep(0.001)
        manager.start_cancel() if how == "cancel" else context.close()
    assert isinstance(waiting.exception(), tfe.errors.CancelledError)
    assert take(queue, 2) == [1, 2]
    context.close()


def test_an_op_that_was_cancelled_before_does_nothing():
    queue, manager = new_queue(1), tfe.CancellationManager()
    manager.start_cancel()
    with manager.scope(), pytest.raises(tfe.errors.CancelledError):
        take(queue, 1)
    assert size(queue) == 1


def test_closing_an_asynchronous_context_does_not_hang():
    with tfe.Context(enable_async=True):
        (pending,) = ops.QueueDequeueV2(new_queue(), TYPES)
    with pytest.raises(tfe.errors.CancelledError):
        pending.numpy()


def test_interrupt_fork_and_exit():
    source = """
        import os, signal, threading, time, warnings
        import tfe
        from tfe import raw_ops as ops

        warnings.simplefilter("ignore", DeprecationWarning)
        queue = ops.FIFOQueueV2([tfe.int32], [[]])
        ops.QueueEnqueueV2(queue, [7])

        def wait():
            ops.QueueDequeueManyV2(queue, 2, [tfe.int32])

        def until_taken():
            while int(ops.QueueSizeV2(queue)):
                time.sleep(0.001)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            threading.Thread(target=lambda: [until_taken(), signal.raise_signal(2)]).start()
            wait()
        except KeyboardInterrupt:
            print(int(ops.QueueSizeV2(queue)), flush=True)

        threading.Thread(target=wait, daemon=True).start()
        until_taken()
        if not os.fork():
            print(int(ops.QueueDequeueV2(queue, [tfe.int32])[0]), flush=True)
            os._exit(0)
        os.wait()
        with tfe.Context(enable_async=True).as_default():
            wait()
    """
    result = run_python(source)
    assert result.stdout.split() == ["1", "7"]
    assert "forks or exits" in result.stderr
