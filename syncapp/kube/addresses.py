"""Where a cluster is, and the credential with which a worker calls it."""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path

from portal.documents.lifetimes import is_certificate
from portal.documents.platform.cluster import Eks
from portal.fleet import credentials
from portal.fleet.models import Cluster
from syncapp.kube.client import ClusterError, KubeClient

OWN_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Address:
    server: str
    ca_pem: str | None
    namespaces: list[str]
    token: str = field(repr=False)
    revision: int
    certificate: str = field(default="", repr=False)  # With its key, as PEM.
    eks: Eks | None = None

    def connect(self) -> KubeClient:
        token = self._iam_token if self.eks else self.token
        return KubeClient(self.server, self.ca_pem, token, self.certificate)

    def _iam_token(self) -> str:
        # Imported late: boto3 is slow to load, and most fleets do not need it.
        from syncapp.kube.eks import eks_token

        return eks_token(self.eks) if self.eks else ""


def address_of(cluster: Cluster) -> Address:
    connection = cluster.parsed.spec.connection
    namespaces = sorted(set(cluster.parsed.spec.namespaces))
    if connection.in_cluster:
        return _own_cluster(namespaces, cluster.revision)
    ca_pem = base64.b64decode(connection.ca_data).decode() if connection.ca_data else None
    place = (connection.server, ca_pem, namespaces)
    if connection.eks:
        return Address(*place, "", cluster.revision, eks=connection.eks)
    secret = credentials.reveal(cluster.credential) if cluster.credential else None
    if secret is None:
        raise ClusterError("credential-unreadable")
    if is_certificate(secret):
        return Address(*place, "", cluster.revision, certificate=secret)
    return Address(*place, secret, cluster.revision)


def _own_cluster(namespaces: list[str], revision: int) -> Address:
    """The address and CA come from the pod, as the token does, and never from a document."""
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        ca_pem, token = ((OWN_ACCOUNT / name).read_text() for name in ("ca.crt", "token"))
    except (KeyError, OSError):
        raise ClusterError("not-in-cluster") from None
    host = f"[{host}]" if ":" in host else host
    return Address(f"https://{host}:{port}", ca_pem, namespaces, token.strip(), revision)
