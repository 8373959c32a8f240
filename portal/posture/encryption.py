"""Whether a cluster encrypts Secrets in etcd, and whether it has to."""

from typing import Literal

from portal.documents.platform import ClusterSpec
from portal.fleet.models import Cluster
from portal.posture.facts import Facts
from portal.posture.models import Posture

Verdict = Literal["on", "attested", "off", "unknown"]
SUFFICIENT = ("on", "attested")


def verdict(spec: ClusterSpec, facts: Facts) -> Verdict:
    """What the cluster itself shows outweighs an admin's word."""
    if facts.encryption:
        return "on" if facts.encryption.enabled else "off"
    return "attested" if spec.encryption_attestation else "unknown"


def is_required(cluster: Cluster) -> bool:
    return cluster.environment.parsed.spec.require_encryption


def lacks_required_encryption(cluster: Cluster) -> bool:
    """If so, workers write no ExternalSecret there. Removals go on, and nothing else is removed."""
    if not is_required(cluster):
        return False
    posture = Posture.objects.filter(cluster=cluster).first() or Posture()
    return verdict(cluster.parsed.spec, posture.facts) not in SUFFICIENT
