from portal import clock
from portal.mappings.models import Delivery
from portal.workloads.models import Usage, WorkloadList


def workload(name="api", keys=(), optional=(), kind="Deployment"):
    return {"kind": kind, "name": name, "keys": [*keys], "optional": [*optional], "whole": not keys}


def is_used_by(*workloads, **which):
    """Store what a worker would have found."""
    for delivery in Delivery.objects.open().filter(**which):
        found = {
            "secret_name": delivery.secret_name,
            "workloads": workloads,
            "is_used": bool(workloads),
        }
        Usage.objects.update_or_create(delivery=delivery, defaults=found)
        WorkloadList.objects.update_or_create(
            cluster=delivery.cluster, defaults={"listed_at": clock.now()}
        )


def pod_template(**pod):
    """`container` adds to its one container."""
    container = {"name": "app", "image": "example.com/app"} | pod.pop("container", {})
    return {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [container]} | pod}


def controller(namespace, name, kind="Deployment", **pod):
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": pod_template(**pod)}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}


def from_key(key, secret="db", **more):
    return {"name": key.upper(), "valueFrom": {"secretKeyRef": {"name": secret, "key": key} | more}}
