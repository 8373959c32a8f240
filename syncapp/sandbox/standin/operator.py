"""Connects the stand-in's watches to its two workers."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, resource_path
from syncapp.sandbox.standin.external_secrets import ExternalSecrets
from syncapp.sandbox.standin.runtime import Key, Watch, WorkQueue, work_forever
from syncapp.sandbox.standin.stores import Stores
from syncapp.sandbox.standin.target import MANAGED_LABEL, target_name


class StandIn:
    def __init__(self, api: AdminApi, api_version: str, *, guest: bool) -> None:
        self._api = api
        self._api_version = api_version
        self._stores = Stores(api, api_version)
        self._external_secrets = ExternalSecrets(api, api_version, self._stores, guest=guest)
        self._store_queue = WorkQueue()
        self._sync_queue = WorkQueue()
        self._writers: defaultdict[Key, set[Key]] = defaultdict(set)  # By target Secret.
        self._writers_lock = threading.Lock()

    def start(self) -> None:
        """Start daemon threads, and return once every watch has listed its objects."""
        watches = [
            Watch(self._api, kind, resource_path(self._api_version, kind), on_change)
            for kind, on_change in (
                ("SecretStore", self._on_store),
                ("ClusterSecretStore", self._on_store),
                ("ExternalSecret", self._on_external_secret),
            )
        ]
        managed_secrets = f"/api/v1/secrets?labelSelector={MANAGED_LABEL}"
        watches.append(Watch(self._api, "Secret", managed_secrets, self._on_secret))
        for watch in watches:
            _in_background(watch.run_forever)
        for watch in watches:
            watch.listed.wait()
        _in_background(partial(work_forever, self._store_queue, self._stores.reconcile))
        _in_background(partial(work_forever, self._sync_queue, self._external_secrets.reconcile))

    def _on_store(self, key: Key, before: Json | None, after: Json | None) -> None:
        # As with ESO, a store's change does not wake the ExternalSecrets that use it.
        if _intent(before) != _intent(after):
            self._store_queue.add(key)

    def _on_external_secret(self, key: Key, before: Json | None, after: Json | None) -> None:
        with self._writers_lock:
            if before:
                self._writers[Key("Secret", key.namespace, target_name(before))].discard(key)
            if after:
                self._writers[Key("Secret", key.namespace, target_name(after))].add(key)
        if _intent(before) != _intent(after):
            self._sync_queue.add(key)

    def _on_secret(self, key: Key, before: Json | None, after: Json | None) -> None:
        with self._writers_lock:
            for writer in self._writers.get(key, ()):
                self._sync_queue.add(writer)


def _intent(obj: Json | None) -> list[object] | None:
    """What the stand-in's own writes leave alone. A delete moves the generation too."""
    fields = ("uid", "generation", "labels", "annotations")
    return [obj["metadata"].get(field) for field in fields] if obj else None


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
