"""PostgreSQL and Redis on loopback, for tests."""

import atexit
import os
import pwd
import secrets
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import psycopg

from portal.processes import Children, free_port, wait_until
from syncapp.sandbox.host import server_environment
from syncapp.sandbox.programs import find_program, install_program
from tests.support.processes import Installation

_PASSWORD = secrets.token_hex(16)


class Postgres:
    """Its `url` is a superuser's. It keeps its data and its port over a restart."""

    def __init__(self, launch, password):
        self._launch = launch
        self._port = free_port()
        self._server = None
        self.url = f"postgres://postgres:{password}@127.0.0.1:{self._port}/postgres"

    def start(self):
        self._server = self._launch(self._port)
        wait_until(
            lambda: _accepts_connections(self.url), "PostgreSQL to be ready", child=self._server
        )

    def stop(self):
        """End as in a crash: clients are cut off, and the next start recovers from the log."""
        if self._server and self._server.alive:
            self._server.send(signal.SIGQUIT)
            self._server.stop()


@contextmanager
def postgres_server(directory, *, fsync=False, migrated=False):
    """Yield a running `Postgres`, which is empty or `migrated`. Its log goes into `directory`."""
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    programs = _postgres_programs()
    with ExitStack() as stack:
        # PostgreSQL refuses to run as root, and root's folders are closed to other users.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postgres-")))
        password = _PASSWORD
        (home / "password").write_text(password)
        options = {"cwd": home, "env": server_environment()}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (home, home / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            programs = _within_anyones_reach(programs, home)

        if migrated:
            subprocess.run(["cp", "-a", _migrated_files(), home / "data"], check=True)
        else:
            _create_database_files(programs, home, options)
        children = stack.enter_context(Children())

        def launch(port):
            settings = {
                "listen_addresses": "127.0.0.1",
                "port": port,
                "unix_socket_directories": "",
                "fsync": fsync,
                "full_page_writes": fsync,
            }
            flags = [f"--{name}={value}" for name, value in settings.items()]
            argv = [programs / "postgres", "-D", home / "data", *flags]
            return children.start("postgres", argv, log=directory / "postgres.log", **options)

        postgres = Postgres(launch, password)
        stack.callback(postgres.stop)
        postgres.start()
        postgres.files = home / "data"
        if migrated:
            with psycopg.connect(postgres.url) as database:
                database.execute("UPDATE fleet_installation SET id = gen_random_uuid()")
        yield postgres


@cache
def _migrated_files():
    """Migrating takes longer than most tests, so a process does it once."""
    folder = tempfile.mkdtemp(prefix="postgres-migrated-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with postgres_server(folder) as server:
        Installation(folder, DATABASE_URL=server.url).python("")
        with psycopg.connect(server.url, autocommit=True) as database:
            database.execute("DELETE FROM operations_keycheck")
            database.execute("CHECKPOINT")
        server.stop()
        subprocess.run(["cp", "-a", server.files, folder], check=True)
    return Path(folder, "data")


def _postgres_programs():
    """The folder that holds both initdb and postgres."""
    debian = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = debian[-1] if debian and not shutil.which("initdb") else find_program("initdb")
    return initdb.resolve().parent


def _within_anyones_reach(programs, home):
    if all(folder.stat().st_mode & stat.S_IXOTH for folder in (programs, *programs.parents)):
        return programs
    # A copy would not do: the programs hold the absolute path of their data files.
    return install_program("initdb", home).parent


def _create_database_files(programs, home, options):
    flags = ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={home / 'password'}"]
    flags += ["--encoding=UTF8", "--locale=C", "--no-sync"]
    initdb = subprocess.run(
        [programs / "initdb", *flags, home / "data"],
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )
    if initdb.returncode:
        raise RuntimeError(f"initdb failed:\n{initdb.stderr}")


def _accepts_connections(url):
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.OperationalError:
        return False
    return True


class Redis:
    """It saves nothing, so a restart empties it."""

    def __init__(self, directory, children):
        self._directory = directory
        self._children = children
        self._port = free_port()
        self._server = None
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        if self._server:
            return
        flags = ["--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self._server = self._children.start(
            "redis-server",
            [find_program("redis-server"), *flags],
            env=server_environment(),
            log=self._directory / "redis.log",
            cwd=self._directory,
        )
        wait_until(self._answers, "Redis to be ready", child=self._server)

    def stop(self):
        if self._server:
            self._server.stop()
            self._server = None

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port), 5) as client:
            client.sendall(b"PING\r\n")
            return client.recv(16).startswith(b"+PONG")
        return False


@contextmanager
def redis_server(directory):
    """Yield a running Redis, with `url`, `stop()` and `start()`."""
    with Children() as children:
        redis = Redis(Path(directory), children)
        redis.start()
        yield redis
