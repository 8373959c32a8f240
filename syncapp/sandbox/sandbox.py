"""Owns a sandbox's folder and processes."""

import fcntl
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from portal.processes import Child, Children
from syncapp.sandbox import crds, kubeconfig, operators
from syncapp.sandbox.cluster import AttachedCluster, Cluster
from syncapp.sandbox.errors import SandboxError
from syncapp.sandbox.etcd import start_etcd
from syncapp.sandbox.local_cluster import SandboxCluster
from syncapp.sandbox.programs import Progress, find_program, quiet
from syncapp.sandbox.vault import Vault


class Sandbox:
    """A context manager. It starts empty, starts programs as they are needed, and ends them all.

    Logs and keys go under `directory/sandbox-run`, and stay until the next start there.
    """

    def __init__(self, directory: str | Path, progress: Progress = quiet) -> None:
        self.directory = Path(directory).absolute()
        self.clusters: dict[str, Cluster] = {}
        self._run = self.directory / "sandbox-run"
        self._progress = progress
        self._children = Children()
        self._cleanup = ExitStack()
        self._starting = threading.Lock()
        self._etcd_url: str | None = None
        self._vault: Vault | None = None

    def __enter__(self) -> Self:
        self.directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup:
            lock = cleanup.enter_context((self.directory / "sandbox.lock").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SandboxError(f"Another sandbox is running in {self.directory}.") from None
            shutil.rmtree(self._run, ignore_errors=True)
            self._run.mkdir(mode=0o700)
            cleanup.callback(shutil.rmtree, self._run / "etcd" / "data", ignore_errors=True)
            cleanup.enter_context(self._children)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    @property
    def vault(self) -> Vault:
        """The Vault server, which starts on first use."""
        with self._starting:
            if self._vault is None:
                program = find_program("vault", self._progress)
                self._progress("Starting Vault")
                self._vault = Vault(program, self._run / "vault", self._children)
                self._cleanup.callback(self._vault.close)
            return self._vault

    def add_cluster(
        self,
        name: str,
        *,
        eso_release: str | None = None,
        operator: bool = True,
        garbage_collector: bool = True,
    ) -> SandboxCluster:
        """Start a cluster, and return when it is ready. Threads may add clusters side by side."""
        directory = self._directory_for(name)
        release = crds.resolve_release(eso_release)
        find_program("kube-apiserver", self._progress)
        if garbage_collector:
            find_program("kube-controller-manager", self._progress)
        cluster = SandboxCluster(name, directory, self._etcd(), lambda: self.vault)
        kind = "External Secrets Operator" if operators.eso_binary() else "the operator stand-in"
        self._progress(f"Starting the cluster {name}" + (f", with {kind}" if operator else ""))
        with self._registered(cluster):
            cluster.start(release, operator=operator, garbage_collector=garbage_collector)
        return cluster

    def attach_cluster(self, name: str, kubeconfig: str | Path) -> AttachedCluster:
        """Prepare the cluster of a kubeconfig's current context. What this adds there stays."""
        directory = self._directory_for(name)
        cluster = AttachedCluster(name, directory, Path(kubeconfig), lambda: self.vault)
        self._progress(f"Preparing the cluster at {cluster.server} as {name}")
        with self._registered(cluster):
            cluster.start()
        return cluster

    def remove_cluster(self, name: str) -> None:
        """End a cluster's processes before the sandbox ends, and free its name."""
        self.clusters.pop(name).stop()

    def write_kubeconfig(self, path: str | Path) -> Path:
        """Write a file, with mode 0600, that has an admin's context named after each cluster."""
        return kubeconfig.write(Path(path), {n: c.context for n, c in self.clusters.items()})

    def first_exited(self) -> Child | None:
        """A program of the sandbox that has ended without being asked to, if there is one."""
        exited = [self._children.first_exited()]
        exited += [cluster.first_exited() for cluster in self.clusters.values()]
        return next(filter(None, exited), None)

    def _etcd(self) -> str:
        with self._starting:
            if self._etcd_url is None:
                program = find_program("etcd", self._progress)
                self._etcd_url = start_etcd(program, self._run / "etcd", self._children)
            return self._etcd_url

    def _directory_for(self, name: str) -> Path:
        if not re.fullmatch(r"[a-z0-9][-a-z0-9]*", name):
            raise SandboxError(f"{name!r} is no cluster name: use lowercase letters, digits and -.")
        if name in self.clusters:
            raise SandboxError(f"The sandbox already has a cluster named {name}.")
        return self._run / "clusters" / name

    @contextmanager
    def _registered(self, cluster: Cluster) -> Iterator[None]:
        self.clusters[cluster.name] = cluster
        self._cleanup.callback(cluster.stop)
        try:
            yield
        except BaseException:
            self.remove_cluster(cluster.name)
            raise
