class SandboxError(RuntimeError):
    """The sandbox cannot do what was asked. The message is written for the user."""


class ProgramsUnavailable(SandboxError):
    """A program is not on this machine and could not be installed."""
