"""0.2.0's one message, which has a worker take all that is due."""

from portal.broker import enqueue, task_name

WAKE_TASK = task_name("wake")


def wake_workers() -> None:
    enqueue("wake", [""])
