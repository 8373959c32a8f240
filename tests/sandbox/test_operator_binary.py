import json
import sys

import pytest

from portal.processes import Children
from syncapp.sandbox import SandboxError
from syncapp.sandbox.operators import eso_binary, start_eso

FAKE_ESO = """
import json, os, socket, sys, time
flags = dict(argument.split("=") for argument in sys.argv[1:])
print(json.dumps({"flags": flags, "environment": dict(os.environ)}), flush=True)
host, port = flags["--live-addr"].split(":")
with socket.create_server((host, int(port))):
    time.sleep(600)
"""


def test_the_binary_gets_a_kubeconfig_loopback_ports_and_no_proxy(tmp_path, monkeypatch):
    program = tmp_path / "eso"
    program.write_text(f"#!{sys.executable}{FAKE_ESO}")
    program.chmod(0o755)
    monkeypatch.setenv("ESO_BIN", str(program))
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    with Children() as children:
        child = start_eso(eso_binary(), tmp_path / "kubeconfig", tmp_path, children)
        seen = json.loads(child.log_tail())
    hosts = {flag: address.split(":")[0] for flag, address in seen["flags"].items()}
    assert hosts == {"--metrics-addr": "127.0.0.1", "--live-addr": "127.0.0.1"}
    assert seen["environment"]["KUBECONFIG"] == str(tmp_path / "kubeconfig")
    assert "https_proxy" not in seen["environment"]


def test_a_missing_binary_is_not_silently_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("ESO_BIN", str(tmp_path / "absent"))
    with pytest.raises(SandboxError, match="ESO_BIN"):
        eso_binary()
