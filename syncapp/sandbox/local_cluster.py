"""A cluster that the sandbox runs itself: an API server and a garbage collector, with no nodes."""

import base64
import secrets
import signal
import uuid
from collections.abc import Callable
from pathlib import Path

from portal.processes import Child, free_port, wait_until
from syncapp.sandbox import certificates, kubeconfig, operators, portal_identity
from syncapp.sandbox.api import AdminApi, path_of
from syncapp.sandbox.cluster import Cluster
from syncapp.sandbox.host import server_environment, write_private
from syncapp.sandbox.programs import find_program
from syncapp.sandbox.vault import Vault

START_TIMEOUT_SECONDS = 180


class SandboxCluster(Cluster):
    def __init__(
        self, name: str, directory: Path, etcd_url: str, vault: Callable[[], Vault]
    ) -> None:
        self.admin_token = secrets.token_hex(16)
        self._port = free_port()
        self._etcd_url = etcd_url
        self._etcd_prefix = f"/{name}-{secrets.token_hex(4)}"
        self._api_server: Child | None = None
        self._collector: Child | None = None
        self._collects_garbage = False
        self._more_flags: tuple[str, ...] = ()

        serving = certificates.new_serving_certificate(name)
        write_private(directory / "serving.crt", serving.certificate_pem)
        write_private(directory / "serving.key", serving.key_pem)
        write_private(directory / "service-accounts.key", certificates.new_signing_key_pem())
        write_private(directory / "tokens.csv", f"{self.admin_token},admin,admin,system:masters\n")

        server = f"https://127.0.0.1:{self._port}"
        ca_data = base64.b64encode(serving.ca_pem.encode()).decode()
        context = kubeconfig.Context(
            cluster={"server": server, "certificate-authority-data": ca_data},
            user={"token": self.admin_token},
        )
        api = AdminApi.with_token(server, serving.ca_pem, self.admin_token)
        connection = kubeconfig.Connection(server, serving.ca_pem, api)
        super().__init__(name, directory, context, connection, vault)

    def start(self, eso_release: str | None, *, operator: bool, garbage_collector: bool) -> None:
        self.start_api_server()
        self._create_portal_identity()
        self._collects_garbage = garbage_collector
        self.install_crds(eso_release)
        if operator:
            self.start_operator()

    def install_crds(self, release: str | None = None) -> None:
        # A running collector would take up to 30 seconds to learn of the new versions.
        self._stop_collector()
        super().install_crds(release)
        self._start_collector()

    def start_api_server(self) -> None:
        """Start the API server; after a stop, with the same port, certificates and data."""
        if self._api_server:
            return
        self._api_server = self._children.start(
            f"kube-apiserver of {self.name}",
            [find_program("kube-apiserver"), *self._api_server_flags()],
            env=server_environment(),
            log=self.directory / "kube-apiserver.log",
            grace=0,  # It keeps nothing itself, and would wait a minute for open watches.
        )
        wait_until(
            lambda: self.api.answers("/readyz") and self.api.answers("/api/v1/namespaces/default"),
            f"the API server of {self.name} to be ready",
            START_TIMEOUT_SECONDS,
            child=self._api_server,
        )
        self._start_collector()

    def stop_api_server(self) -> None:
        # Left running, the collector would back off and be slow to return.
        self._stop_collector()
        if self._api_server:
            self._api_server.stop()
            self._api_server = None

    def restart_api_server(self, *flags: str) -> None:
        """Start it again with these flags beside the usual ones, as to turn encryption on."""
        self.stop_api_server()
        self._more_flags = flags
        self.start_api_server()

    def freeze_api_server(self) -> None:
        """Leave it accepting connections and answering nothing, until it is stopped."""
        if self._api_server:
            self._api_server.send(signal.SIGSTOP)

    def _api_server_flags(self) -> list[str]:
        signing_key = self.directory / "service-accounts.key"
        return [
            f"--etcd-servers={self._etcd_url}",
            f"--etcd-prefix={self._etcd_prefix}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--tls-cert-file={self.directory / 'serving.crt'}",
            f"--tls-private-key-file={self.directory / 'serving.key'}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            f"--service-account-issuer={self.server}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
            "--profiling=false",
            *self._more_flags,
        ]

    def _launch_operator(self) -> Child:
        if program := operators.eso_binary():
            return operators.start_eso(program, self.kubeconfig, self.directory, self._children)
        return operators.start_stand_in(
            self.kubeconfig, self.directory, self._children, guest=False
        )

    def _start_collector(self) -> None:
        if not self._collects_garbage:
            return
        self._collector = self._children.start(
            f"kube-controller-manager of {self.name}",
            [
                find_program("kube-controller-manager"),
                f"--kubeconfig={self.kubeconfig}",
                "--controllers=garbagecollector,namespace",
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
            ],
            env=server_environment(),
            log=self.directory / "kube-controller-manager.log",
            grace=0,
        )
        # It has no port to ask, so give it something to collect.
        absent_owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent"}
        garbage = self.api.create(
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {
                    "generateName": "garbage-",
                    "namespace": portal_identity.NAMESPACE,
                    "ownerReferences": [absent_owner | {"uid": str(uuid.uuid4())}],
                },
            }
        )
        wait_until(
            lambda: self.api.get(path_of(garbage)) is None,
            f"the garbage collector of {self.name} to start",
            START_TIMEOUT_SECONDS,
            child=self._collector,
        )

    def _stop_collector(self) -> None:
        if self._collector:
            self._collector.stop()
            self._collector = None
