"""Namespaces as a worker would record them, for tests without a cluster."""

from portal import clock
from portal.changes.following import Seen, record_namespaces
from portal.fleet.models import Cluster, NamespaceList
from portal.mappings.models import Delivery
from tests.support import documents


def has_namespaces(cluster, namespaces, uid="first", **state):
    """Give names, or their labels by name."""
    labels = namespaces if isinstance(namespaces, dict) else {name: {} for name in namespaces}
    row = Cluster.objects.get(name=cluster)
    record_namespaces(row, {name: Seen(uid, own, **state) for name, own in labels.items()})
    NamespaceList.objects.update_or_create(cluster=row, defaults={"listed_at": clock.now()})


def loses_namespaces(cluster, *names, **options):
    record_namespaces(Cluster.objects.get(name=cluster), dict.fromkeys(names), **options)


def states(**filters):
    """By namespace: the state of each open delivery, and its cause."""
    rows = Delivery.objects.open().filter(**filters).order_by("id")
    return {row.namespace: f"{row.state} {row.cause}".strip() for row in rows}


def guest(
    name="platform",
    names=("*",),
    secrets=("pull", "wildcard-*"),
    environments=("dev", "prod"),
    **spec,
):
    """A tenant that has some names in others' namespaces. The search team's people are its own."""
    grants = [
        {"environment": e, "names": list(names), "secrets": list(secrets)} for e in environments
    ]
    members = documents.tenant("search")["spec"]["members"]
    return documents.tenant(name, **{"members": members, "namespaces": grants} | spec)
