"""Overlaps the loop's stages, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait


def read_ahead[Item](items: Generator[Item, None, None], depth: int = 2) -> Generator[Item, None, None]:
    """Runs a generator on a thread of its own, `depth` items ahead."""
    with ThreadPoolExecutor(1, "otif-decode") as thread:
        pending = deque(thread.submit(next, items, None) for _ in range(depth))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(thread.submit(next, items, None))
                yield item
        finally:
            for future in pending:
                future.cancel()
            thread.submit(items.close)


def map_in_order[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    on_close: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """Like `map`, on threads. `on_close` is called before waiting for work that is still running."""
    pool = ThreadPoolExecutor(threads, "otif-span")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            while pending and (len(pending) > 2 * threads or pending[0].done()):
                yield _result_of(pending.popleft())
        while pending:
            yield _result_of(pending.popleft())
    finally:
        on_close()
        pool.shutdown(cancel_futures=True)


def _result_of[Result](future: Future[Result]) -> Result:
    while not future.done():
        wait([future], 0.5)  # On Windows, Ctrl+C does not interrupt an endless wait.
    return future.result()
