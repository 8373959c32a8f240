import os
import subprocess
import sys
from pathlib import Path

import psycopg

from tests.support.servers import postgres_server

TESTS = Path(__file__).parents[1]
SUITES = [
    *("accounts", "api", "audit", "changes", "inventory", "jobs", "notifications", "operations"),
    *("mappings", "workloads", "rollouts/test_staging.py", "rollouts/test_steering.py"),
    "catalogue/test_browsing.py",
]


def test_migrations_triggers_and_rules_hold_on_postgresql_too(tmp_path):
    suites = [TESTS / name for name in SUITES]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}

    with postgres_server(tmp_path) as server:
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--quiet", "--reuse-db", *suites],
            env=env | {"TEST_DATABASE_URL": server.url},
            capture_output=True,
            text=True,
        )

        assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
        with psycopg.connect(server.url, dbname="test_postgres") as used:
            assert used.execute("SELECT count(*) FROM audit_chainhead").fetchone() == (1,)
