"""Inventory rows as a worker would have stored them."""

import uuid

from django.utils import timezone

from portal.fleet.models import Cluster
from portal.inventory.models import Survey, UnmanagedSecret, UnmanagedStore

ADDRESS = {"server": "https://vault.example", "namespace": "", "mount": "secret", "version": "v2"}


def _surveyed(name):
    cluster = Cluster.objects.get(name=name)
    Survey.objects.update_or_create(cluster=cluster, defaults={"observed_at": timezone.now()})
    return cluster


def reference(key, store="vault", kind="ClusterSecretStore", find=False):
    return {"kind": kind, "store": store, "key": key, "find": find}


def unmanaged(name, *references, namespace="payments", cluster="dev-1", **fields):
    return UnmanagedSecret.objects.create(
        cluster=_surveyed(cluster),
        namespace=namespace,
        name=name,
        uid=str(uuid.uuid4()),
        secret_name=name,
        references=references or [reference(f"{namespace}/dev/{name}")],
        **{"state": "synced"} | fields,
    )


def unmanaged_store(name, namespace="", cluster="dev-1", address=None, **fields):
    return UnmanagedStore.objects.create(
        cluster=_surveyed(cluster),
        namespace=namespace,
        name=name,
        uid=str(uuid.uuid4()),
        address=ADDRESS | (address or {}),
        **{"provider": "vault", "health": "ready"} | fields,
    )
