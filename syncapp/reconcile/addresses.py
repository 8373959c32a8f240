"""Where a cluster is, and the credential with which a worker calls it."""

import base64
from dataclasses import dataclass, field

from portal.fleet import credentials
from portal.fleet.models import Cluster
from syncapp.kube.client import ClusterError, KubeClient
from syncapp.reconcile.leases import Lease, LeaseLost


@dataclass(frozen=True)
class Address:
    server: str
    ca_pem: str | None
    namespaces: list[str]
    token: str = field(repr=False)
    revision: int

    def connect(self) -> KubeClient:
        return KubeClient(self.server, self.ca_pem, self.token)


def load_address(lease: Lease) -> Address:
    cluster = Cluster.objects.select_related("credential").get(id=lease.cluster_id)
    if cluster.credential is None:
        raise LeaseLost
    token = credentials.reveal(cluster.credential)
    if token is None:
        raise ClusterError("credential-unreadable")
    connection = cluster.parsed.spec.connection
    ca_pem = base64.b64decode(connection.ca_data).decode() if connection.ca_data else None
    namespaces = sorted(set(cluster.parsed.spec.namespaces))
    return Address(connection.server, ca_pem, namespaces, token, cluster.revision)
