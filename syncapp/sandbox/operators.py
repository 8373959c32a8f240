"""Starts what acts on ExternalSecrets: the ESO binary in `ESO_BIN`, or else the stand-in."""

import os
import shutil
import sys
from pathlib import Path

from portal.processes import Child, Children, free_port, wait_until
from syncapp.sandbox.errors import SandboxError
from syncapp.sandbox.host import is_listening, server_environment

_IMPORT_ROOT = Path(__file__).parents[2]


def eso_binary() -> str | None:
    if not (named := os.environ.get("ESO_BIN")):
        return None
    if not (program := shutil.which(named)):
        raise SandboxError(f"ESO_BIN is {named}, which is not an executable file.")
    return program


def start_eso(program: str, kubeconfig: Path, directory: Path, children: Children) -> Child:
    live_port = free_port()
    child = children.start(
        "External Secrets Operator",
        [program, f"--metrics-addr=127.0.0.1:{free_port()}", f"--live-addr=127.0.0.1:{live_port}"],
        env=server_environment(KUBECONFIG=str(kubeconfig)),
        log=directory / "external-secrets.log",
    )
    wait_until(lambda: is_listening(live_port), "the operator to start", child=child)
    return child


def start_stand_in(kubeconfig: Path, directory: Path, children: Children, *, guest: bool) -> Child:
    ready_file = directory / "stand-in.ready"
    ready_file.unlink(missing_ok=True)
    argv = [sys.executable, "-m", "syncapp.sandbox.standin", str(kubeconfig)]
    child = children.start(
        "the operator stand-in",
        [*argv, f"--ready-file={ready_file}", *(["--guest"] if guest else [])],
        env=server_environment(),
        log=directory / "stand-in.log",
        cwd=_IMPORT_ROOT,
    )
    wait_until(ready_file.exists, "the operator stand-in to start", child=child)
    return child
