"""Keeps a release's data, API schema and names: `python -m tests.releases.record VERSION`."""

import gzip
import json
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.browser.browsing import add_cast
from tests.support.processes import Installation

SCHEMA = """
import json
from portal.api.views.schema import openapi_document
print(json.dumps(openapi_document(), sort_keys=True))
"""
NAMES = """
import json
from tests.releases.python_names import public_names
print(json.dumps(public_names("."), sort_keys=True))
"""


def record(folder):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        installation = Installation(scratch)
        add_cast(installation, "build_scene(Portal())")
        tokens = {
            name: installation.run("token", "create", name).stdout.strip()
            for name in ("auditor", "payments-approver")
        }
        (installation.data / "tokens.json").write_text(json.dumps(tokens))
        for name, code in (("openapi", SCHEMA), ("names", NAMES)):
            printed = installation.python(code).encode()
            (folder / f"{name}.json.gz").write_bytes(gzip.compress(printed, mtime=0))
        with closing(sqlite3.connect(installation.data / "portal.sqlite3")) as database:
            database.execute("VACUUM")
        with tarfile.open(folder / "data.tar.xz", "w:xz") as archive:
            for pattern in ("portal.sqlite3", "*.key", "*.json"):
                for file in installation.data.glob(pattern):
                    archive.add(file, f"data/{file.name}")


if __name__ == "__main__":
    record(Path(__file__).with_name(sys.argv[1]))
