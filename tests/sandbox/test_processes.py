import os
import signal
import socket
import subprocess
import sys
import threading

import pytest

from portal.processes import ChildExited, Children, free_port, wait_until

SLEEP = ["sleep", "600"]


def is_running(pid):
    """False for a zombie too: an orphan stays one where nothing reaps it."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def start_shell(children, script, log, **options):
    """Start a script, and wait for its first line."""
    child = children.start("shell", ["sh", "-c", script], log=log, **options)
    return child, wait_until(child.log_tail, "the first line", child=child)


def test_free_ports_differ_and_can_be_bound():
    ports = [free_port() for _ in range(200)]
    assert len(set(ports)) == 200
    with socket.create_server(("127.0.0.1", ports[-1])) as server:
        assert server.getsockname()[1] == ports[-1]


def test_leaving_stops_the_newest_child_first(tmp_path):
    order = tmp_path / "order"
    with Children() as children:
        for name in ("first", "second"):
            script = f"trap 'echo {name} >> {order}; exit' TERM; echo up; sleep 600 & wait"
            start_shell(children, script, tmp_path / name)
    assert order.read_text().split() == ["second", "first"]


def test_a_child_that_ignores_sigterm_is_killed_with_its_group(tmp_path):
    with Children() as children:
        script = "trap '' TERM; sleep 600 & echo $!; wait"
        child, grandchild = start_shell(children, script, tmp_path / "log", grace=0.1)
    assert child.returncode == -signal.SIGKILL
    wait_until(lambda: not is_running(grandchild), "the grandchild to end")


def test_first_exited_ignores_a_child_that_was_stopped():
    with Children() as children:
        children.start("stopped", SLEEP).stop()
        children.start("running", SLEEP)
        assert children.first_exited() is None
        failed = children.start("failed", ["false"])
        assert wait_until(children.first_exited, "an exit") is failed


def test_a_child_outlives_the_thread_that_started_it():
    with Children() as children:
        thread = threading.Thread(target=children.start, args=("sleeper", SLEEP))
        thread.start()
        thread.join()
        with pytest.raises(TimeoutError):
            wait_until(children.first_exited, "an exit", timeout=0.2)


def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    program = (
        "import time; from portal.processes import Children; "
        f"children = Children(); print(children.start('sleeper', {SLEEP}).pid, flush=True); "
        "time.sleep(600)"
    )
    with Children() as children:
        parent = children.start("parent", [sys.executable, "-c", program], log=tmp_path / "log")
        sleeper = wait_until(parent.log_tail, "the child's id", child=parent)
        assert is_running(sleeper)
        os.kill(parent.pid, signal.SIGKILL)
        wait_until(lambda: not is_running(sleeper), "the orphan to end")


def test_waiting_fails_with_the_log_when_the_child_dies(tmp_path):
    with Children() as children:
        child = children.start("server", ["sh", "-c", "echo no port; exit 3"], log=tmp_path / "log")
        with pytest.raises(ChildExited, match=r"(?s)server exited with status 3.*no port"):
            wait_until(lambda: False, "readiness", timeout=600, child=child)
