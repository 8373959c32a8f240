"""Somebody else's objects in a real cluster, and the portal's steps to take them over."""

from portal.inventory import adopting
from portal.inventory.models import UnmanagedSecret
from portal.inventory.wakeups import ADOPTION_JOB, SURVEY_JOB, request_survey
from portal.processes import wait_until
from tests.support.jobs import run_due_jobs

ARGO = {"argocd.argoproj.io/tracking-id": "shop:external-secrets.io/ExternalSecret:shop/db"}


def plant(site, name="db", metadata=None, *, cluster=None, by="kubectl", **spec):
    cluster = cluster or site.cluster
    defaults = {
        "secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"},
        "dataFrom": [{"extract": {"key": site.key}}],
    }
    manifest = {
        "apiVersion": cluster.eso_api_version,
        "kind": "ExternalSecret",
        "metadata": {"name": name, "namespace": site.namespace} | (metadata or {}),
        "spec": defaults | spec,
    }
    return cluster.api.create(manifest, field_manager=by)


def plant_synced(site, name="db", metadata=None, **spec):
    plant(site, name, metadata, **spec)
    wait_until(lambda: site.object(name).get("status", {}).get("refreshTime"), "the first sync")
    return site.object(name)


def survey(site, *clusters):
    """Look now, and return the namespace's unmanaged ExternalSecrets by name."""
    for name in clusters or ["dev-1"]:
        request_survey(site.status(name).cluster_id)
    run_due_jobs(SURVEY_JOB)
    return {row.name: row for row in present(site)}


def present(site):
    return UnmanagedSecret.objects.present().filter(namespace=site.namespace)


def adopt(site, *names, **options):
    """Ask for the objects of these names, or for all, and let the worker draft the change."""
    survey(site)
    ids = [row.id for row in present(site) if not names or row.name in names]
    adoption = adopting.request_adoption(site.portal.actor("payments-editor"), ids, **options)
    run_due_jobs(ADOPTION_JOB)
    adoption.refresh_from_db()
    return adoption


def reasons(adoption):
    return {i.subject.name: i.problems[0]["code"] for i in adoption.items.all() if i.problems}


def warnings(change):
    return {warning["code"]: warning["message"] for warning in change.warnings}


def as_workloads_see(secret):
    metadata = secret["metadata"]
    kept = ("uid", "labels", "annotations", "ownerReferences")
    return {"data": secret["data"], "type": secret["type"]} | {k: metadata.get(k) for k in kept}
