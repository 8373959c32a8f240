"""Decides when an ExternalSecret is synced, and handles its finalizer."""

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, path_of, resource_path
from syncapp.sandbox.standin import target
from syncapp.sandbox.standin.events import COMPONENT, EventRecorder
from syncapp.sandbox.standin.fetching import store_ref
from syncapp.sandbox.standin.formats import duration_seconds, seconds_since, synced_resource_version
from syncapp.sandbox.standin.runtime import Key
from syncapp.sandbox.standin.stores import Stores
from syncapp.sandbox.standin.sync import Sync

FINALIZER = "externalsecrets.external-secrets.io/externalsecret-cleanup"
SHORTEST_WAIT_SECONDS = 0.25


class ExternalSecrets:
    """As a `guest` in someone's own cluster, it leaves no finalizer and takes over no Secret."""

    def __init__(self, api: AdminApi, api_version: str, stores: Stores, *, guest: bool) -> None:
        self._api = api
        self._api_version = api_version
        self._stores = stores
        self._guest = guest
        self._events = EventRecorder(api)

    def reconcile(self, key: Key) -> float | None:
        external_secret = self._api.get(resource_path(self._api_version, *key))
        if external_secret is None or "spec" not in external_secret:
            return None
        secret_name = target.target_name(external_secret)
        secret = self._api.get(resource_path("v1", "Secret", key.namespace, secret_name))
        if "deletionTimestamp" in external_secret["metadata"]:
            self._finalize(external_secret, secret)
            return None

        finalizers = external_secret["metadata"].get("finalizers", [])
        if FINALIZER not in finalizers and not self._guest:
            external_secret = self._set_finalizers(external_secret, [*finalizers, FINALIZER])
        if self._uses_another_class(external_secret):
            return None
        if secret and self._guest and not target.was_written_by_stand_in(secret):
            Sync(self._api, self._events, external_secret, secret).refuse_to_adopt()
        if secret and not target.label_of(secret, target.MANAGED_LABEL):
            # The label comes first, even if the sync then fails: the watch selects by it.
            secret = self._api.patch(
                path_of(secret),
                {"metadata": {"labels": {target.MANAGED_LABEL: "true"}}},
                field_manager=target.field_manager(external_secret),
            )

        if _is_due(external_secret) or _needs_repair(external_secret, secret):
            sync = Sync(self._api, self._events, external_secret, secret)
            if not sync.run(self._stores):
                return None
            external_secret = sync.external_secret
        remaining = _seconds_until_refresh(external_secret)
        return None if remaining is None else max(remaining, SHORTEST_WAIT_SECONDS)

    def _finalize(self, external_secret: Json, secret: Json | None) -> None:
        metadata = external_secret["metadata"]
        if FINALIZER not in (finalizers := metadata.get("finalizers", [])):
            return
        deletes = external_secret["spec"]["target"]["deletionPolicy"] == "Delete"
        if deletes and secret and target.controller_of(secret).get("uid") == metadata["uid"]:
            self._api.delete(path_of(secret))
        self._set_finalizers(external_secret, [name for name in finalizers if name != FINALIZER])

    def _set_finalizers(self, external_secret: Json, finalizers: list[str]) -> Json:
        version = external_secret["metadata"]["resourceVersion"]
        changes = {"metadata": {"finalizers": finalizers, "resourceVersion": version}}
        return self._api.patch(path_of(external_secret), changes, field_manager=COMPONENT)

    def _uses_another_class(self, external_secret: Json) -> bool:
        spec, namespace = external_secret["spec"], external_secret["metadata"]["namespace"]
        refs = [store_ref(spec, entry) for entry in spec.get("data", []) + spec.get("dataFrom", [])]
        distinct = {(ref.get("kind"), ref.get("name")): ref for ref in refs}.values()
        return any(self._stores.is_of_another_class(ref, namespace) for ref in distinct)


def _is_due(external_secret: Json) -> bool:
    synced = external_secret.get("status", {}).get("syncedResourceVersion")
    if not synced:
        return True
    changed = bool(synced != synced_resource_version(external_secret["metadata"]))
    if external_secret["spec"].get("refreshPolicy") == "OnChange":
        return changed
    remaining = _seconds_until_refresh(external_secret)
    # CreatedOnce and an interval of zero ignore changes too.
    return remaining is not None and (changed or remaining <= 0)


def _needs_repair(external_secret: Json, secret: Json | None) -> bool:
    if external_secret["spec"]["target"]["creationPolicy"] == "Orphan":
        return False
    return secret is None or not target.is_intact(secret)


def _seconds_until_refresh(external_secret: Json) -> float | None:
    spec = external_secret["spec"]
    interval = duration_seconds(spec["refreshInterval"])
    if spec.get("refreshPolicy", "Periodic") != "Periodic" or not interval:
        return None
    refreshed = external_secret["status"].get("refreshTime")
    return interval - seconds_since(refreshed) if refreshed else 0
