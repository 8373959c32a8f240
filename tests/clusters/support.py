"""Kubeconfigs, certificates and posture for tests."""

from base64 import b64encode
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.utils import timezone

from portal.fleet.models import Cluster
from portal.posture import queries
from portal.posture.facts import Facts
from portal.posture.models import Posture
from portal.posture.operations import request_check
from portal.processes import wait_until
from tests.support.jobs import run_due_jobs

HEALTHY = {
    "kubernetes_version": "v1.34.3",
    "username": "system:serviceaccount:secret-portal:secret-portal",
    "missing_permissions": [],
    "excess_permissions": [],
    "eso_versions": ["v1"],
    "legacy_operator": False,
    "openshift": False,
    "encryption": {"enabled": True, "source": "metrics", "provider": "kms"},
}


def observe_posture(name, **facts):
    """Store what a worker would have found."""
    seen = Facts.model_validate(HEALTHY | facts).model_dump(mode="json")
    Posture.objects.update_or_create(
        cluster=Cluster.objects.get(name=name),
        defaults={"seen": seen, "checked_at": timezone.now(), "error": ""},
    )


def findings(portal, name="dev-1", reader="admin"):
    return {f.check: f for f in queries.report_for(portal.actor(reader), name).findings}


def check(portal, name="dev-1"):
    """Have a worker check a cluster, and return the findings."""
    request_check(portal.actor("admin"), name)
    run_due_jobs("posture")
    assert Posture.objects.get(cluster__name=name).error != "internal-error"
    return findings(portal, name)


def define(cluster, group, kind, scope):
    """Install a CRD that takes any content."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    cluster.api.create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
            },
        }
    )
    wait_until(lambda: cluster.api.answers(f"/apis/{group}/v1/{plural}"), f"{plural} to be served")


def kubeconfig(cluster=None, user=None, contexts=("dev",)):
    """Each context has a server and a token that are named after it."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": contexts[0],
        "contexts": [{"name": n, "context": {"cluster": n, "user": n}} for n in contexts],
        "clusters": [
            {"name": n, "cluster": {"server": f"https://127.0.0.1:1/{n}"} | (cluster or {})}
            for n in contexts
        ],
        "users": [{"name": n, "user": user or {"token": f"uploaded-{n}"}} for n in contexts],
    }


def client_certificate(user, days=90):
    """Return a certificate that is its own authority, and its key, as PEM."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, user)])
    period = (now - timedelta(hours=1), now + timedelta(days=days))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *period)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return (
        certificate.public_bytes(pem).decode(),
        key.private_bytes(pem, form, serialization.NoEncryption()).decode(),
    )


def encoded(text):
    return b64encode(text.encode()).decode()
