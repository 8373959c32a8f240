"""The Dockerfile's commands, run without a container engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from syncapp.sandbox.programs import find_program

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def outside_checkout():
    """The environment, less whatever could lead back to this checkout or to an installation."""
    own = ("PYTHON", "DJANGO_", "PORTAL_", "DATABASE_URL", "BROKER_URL")
    return {name: value for name, value in os.environ.items() if not name.startswith(own)}


def stages():
    """Return each stage's instructions, as pairs of a keyword and the rest."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    parts = re.split(r"^FROM .*", text, flags=re.MULTILINE)[1:]
    return [re.findall(r"^([A-Z]+) (.*)", part, re.MULTILINE) for part in parts]


class Image:
    def __init__(self, directory):
        self.source, self.venv = directory / "src", directory / "venv"
        self.wheels = self.source / "wheels"
        self._build_stage, final = stages()
        last = dict(final)
        self.entrypoint, self.command = json.loads(last["ENTRYPOINT"]), json.loads(last["CMD"])
        self.user, self.group = last["USER"].split(":")
        pairs = (pair for keyword, rest in final if keyword == "ENV" for pair in rest.split())
        self.env = dict(pair.split("=") for pair in pairs)
        assert self.env["PATH"] == "/opt/secret-portal/bin:$PATH"
        self.env["PATH"] = f"{self.venv / 'bin'}:{os.defpath}"

    def build(self):
        """Run the first stage, on the files that .dockerignore lets through."""
        self.source.mkdir()
        for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, self.source / name)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = outside_checkout() | {"PATH": path, "VENV": str(self.venv)}
        for keyword, command in self._build_stage:
            if keyword == "RUN":
                run("sh", "-c", command, cwd=self.source, env=env)

    def confinement(self, data, user=None, group=None):
        """Start a command line: not root, and with only /tmp and `data` writable."""
        return [
            find_program("bwrap"),
            *("--unshare-user", "--uid", user or self.user, "--gid", group or self.group),
            *("--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp"),
            *("--ro-bind", self.venv, self.venv, "--bind", data, data),
            *("--chdir", "/", "--cap-drop", "ALL", "--die-with-parent", "--"),
        ]
