"""The threads on which a worker's coroutines call the database."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import close_old_connections

_Answer = TypeVar("_Answer")

# Several, so that a pass that waits for one tenant's lock holds up no other.
_POOL = ThreadPoolExecutor(4, "database")
# For leases, which must not queue behind passes.
_BOOKKEEPER = ThreadPoolExecutor(1, "bookkeeping")

_has_threads = ContextVar("has_threads", default=False)


def use_threads() -> None:
    """For a worker's event loop. Elsewhere, calls share the thread that started the coroutine."""
    _has_threads.set(True)


def in_database(query: Callable[..., _Answer], *arguments: Any) -> Awaitable[_Answer]:
    return _on(_POOL, query, *arguments)


def bookkeeping(query: Callable[..., _Answer], *arguments: Any) -> Awaitable[_Answer]:
    return _on(_BOOKKEEPER, query, *arguments)


def _on(
    threads: ThreadPoolExecutor, query: Callable[..., _Answer], *arguments: Any
) -> Awaitable[_Answer]:
    if not _has_threads.get():
        return sync_to_async(query)(*arguments)

    def run() -> _Answer:
        close_old_connections()
        return query(*arguments)

    return sync_to_async(run, thread_sensitive=False, executor=threads)()
