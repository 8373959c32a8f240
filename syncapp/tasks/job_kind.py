from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta


def always() -> list[str]:
    """The one subject of a job that concerns the whole installation."""
    return [""]


@dataclass(frozen=True)
class JobKind:
    """A kind of job. `run` may be cut short and repeated, since a worker can die at any time."""

    kind: str
    # Takes the subject. Returns how soon to run again, or None for not until it is requested.
    run: Callable[[str], timedelta | None]
    # Those that have a job without anybody requesting one. Asked every few seconds.
    subjects: Callable[[], Iterable[object]] = list
    at_once: int = 1  # In each worker process.
    deadline: timedelta = timedelta(minutes=15)
