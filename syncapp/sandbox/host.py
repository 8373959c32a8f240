"""What the sandbox's programs get from this machine: an environment, files and ports."""

import os
import socket
from pathlib import Path


def server_environment(**extra: str) -> dict[str, str]:
    """This process's environment, without what would point a server away from the sandbox."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY")
        and not name.startswith(("ETCD_", "VAULT_", "KUBERNETES_"))
    }
    return inherited | extra


def write_private(path: Path, text: str) -> Path:
    """Write a file that only its owner can read, even if it was there before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(text)
    return path


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0
