"""Looking at, and meddling with, the managed store of a site."""

from portal.stores.models import ManagedStore
from syncapp.sandbox.api import resource_path
from tests.stores.support import READER

NAME = "secret-portal-vault"
OTHER_ROLE = READER | {"role": "other"}


def store_path(site, name=NAME):
    return resource_path(site.cluster.eso_api_version, "SecretStore", site.namespace, name)


def store(site, name=NAME):
    return site.cluster.api.get(store_path(site, name))


def role(site):
    return store(site)["spec"]["provider"]["vault"]["auth"]["kubernetes"]["role"]


def edit_store(site, changes):
    site.cluster.api.patch(store_path(site), changes, field_manager="kubectl-edit")


def store_events(site):
    return [e["action"] for e in site.portal.events(object_kind="SecretStore")]


def passes(site, count=4):
    """Run passes with no rest between tries, and return what they wrote."""
    site.proxy.requests.clear()
    for _ in range(count):
        ManagedStore.objects.update(retry_at=None)
        site.run_pass()
    return [(write.method, write.path.split("?")[0].split("/")[6]) for write in site.proxy.writes]


def end_delivery(site):
    site.portal.commit_removal()
    site.run_pass()
    site.edit({"metadata": {"finalizers": None}})
    site.run_pass()
