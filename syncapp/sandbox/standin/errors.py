LIMIT_NOTE = "a limit of the sandbox's operator stand-in, which is not ESO"


class SyncError(Exception):
    """A failure whose text goes into an Event. It can quote a value, so it is never logged."""


class KeyMissing(SyncError):
    def __init__(self) -> None:
        super().__init__("Secret does not exist")


class Unsupported(SyncError):
    """Something that ESO may well do, but the stand-in does not."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} ({LIMIT_NOTE})")
