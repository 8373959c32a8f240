"""The etcd that all of a sandbox's API servers share."""

import platform
import subprocess
from pathlib import Path

from portal.processes import Children, free_port, wait_until
from syncapp.sandbox.host import is_listening, server_environment


def start_etcd(program: Path, directory: Path, children: Children) -> str:
    """Start etcd and return its URL."""
    port = free_port()
    client_url, peer_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    env = server_environment()
    if platform.machine() in ("aarch64", "arm64"):
        env["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # Before 3.5, etcd refuses to start without it.
    argv: list[str | Path] = [
        program,
        f"--data-dir={directory / 'data'}",
        f"--listen-client-urls={client_url}",
        f"--advertise-client-urls={client_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
        # A lone member still waits for an election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=100",
    ]
    if _accepts(program, "--unsafe-no-fsync", env):
        argv.append("--unsafe-no-fsync")
    child = children.start("etcd", argv, env=env, log=directory / "etcd.log", grace=0)
    wait_until(lambda: is_listening(port), "etcd to listen", child=child)
    return client_url


def _accepts(program: Path, flag: str, env: dict[str, str]) -> bool:
    trial = subprocess.run([program, flag, "--version"], env=env, capture_output=True, timeout=60)
    return trial.returncode == 0
