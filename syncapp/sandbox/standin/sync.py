"""One sync of one ExternalSecret: fetch, write the Secret, and report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn
from urllib.parse import urlencode

from portal.documents.canonical import Json
from syncapp.sandbox.api import AdminApi, ApiError, ApiUnreachable, path_of, resource_path
from syncapp.sandbox.standin import target
from syncapp.sandbox.standin.errors import SyncError, Unsupported
from syncapp.sandbox.standin.events import COMPONENT, EventRecorder
from syncapp.sandbox.standin.fetching import Data, fetch
from syncapp.sandbox.standin.formats import next_conditions, synced_resource_version, timestamp
from syncapp.sandbox.standin.runtime import Key, Retry
from syncapp.sandbox.standin.stores import Stores

logger = logging.getLogger(__name__)

# The Ready condition's reason and message after a success.
_SYNCED = ("SecretSynced", "secret synced")
_RETAINED = ("SecretSynced", "secret retained due to DeletionPolicy=Retain")
_DELETED = ("SecretDeleted", "secret deleted due to DeletionPolicy=Delete")
_MISSING = ("SecretMissing", "secret will not be created due to CreationPolicy=Merge")


class Sync:
    def __init__(
        self, api: AdminApi, events: EventRecorder, external_secret: Json, secret: Json | None
    ) -> None:
        self.external_secret = external_secret
        self._api = api
        self._events = events
        self._secret = secret
        self._creation_policy = external_secret["spec"]["target"]["creationPolicy"]
        self._deletion_policy = external_secret["spec"]["target"]["deletionPolicy"]
        self._status = {"binding": {"name": ""}} | external_secret.get("status", {})

    def run(self, stores: Stores) -> bool:
        """Whether it succeeded. A failure that is worth another try raises `Retry` instead."""
        started = timestamp()
        try:
            with self._failing_as("could not get secret data from provider"):
                data = fetch(self.external_secret, stores, self._events)
            with self._failing_as("could not update secret"):
                reason, message = self._deliver(data)
        except target.TargetRefused as refusal:
            self._report_failure(refusal.summary, str(refusal))
            return False
        version = synced_resource_version(self.external_secret["metadata"])
        self._status |= {"refreshTime": started, "syncedResourceVersion": version}
        self._report(ready=True, reason=reason, message=message)
        return True

    def refuse_to_adopt(self) -> NoReturn:
        problem = Unsupported("an existing Secret in an attached cluster is never overwritten")
        self._report_failure("failed to take ownership of target secret", str(problem))
        raise Retry

    def _deliver(self, data: Data) -> tuple[str, str]:
        if not data and self._deletion_policy == "Retain":
            return _RETAINED
        if not data and self._deletion_policy == "Delete":
            self._delete_secret()
            return _DELETED
        if self._creation_policy == "None":
            return _SYNCED
        if self._creation_policy == "Merge" and self._secret is None:
            return _MISSING
        if self._creation_policy == "Owner":
            self._delete_former_targets()
        if self._secret is None:
            self._create_secret(data)
        else:
            self._update_secret(self._secret, data)
        return _SYNCED

    def _create_secret(self, data: Data) -> None:
        wanted = target.wanted_secret(self.external_secret, None, data)
        self._api.create(wanted, field_manager=target.field_manager(self.external_secret))
        self._status["binding"] = {"name": wanted["metadata"]["name"]}
        self._note("Created", "secret created")

    def _update_secret(self, existing: Json, data: Data) -> None:
        name = existing["metadata"]["name"]
        self._status["binding"] = {"name": name}
        try:
            wanted = target.wanted_secret(self.external_secret, existing, data)
        except SyncError as error:
            error.args = (f"unable to mutate secret {name}: {error}",)
            raise
        manager = target.field_manager(self.external_secret)
        fixed = {"data": existing.get("data", {}), "type": existing["type"]}
        if existing.get("immutable") and wanted | fixed != wanted:
            # The metadata is written all the same.
            self._api.replace(wanted | fixed, field_manager=manager)
            raise target.TargetRefused(
                "could not update secret, target is immutable",
                f"unable to update secret {name}: secret is immutable",
            )
        # The server keeps the version of an object that a write leaves as it was.
        stored = self._api.replace(wanted, field_manager=manager)
        if stored["metadata"]["resourceVersion"] != existing["metadata"]["resourceVersion"]:
            self._note("Updated", "secret updated")

    def _delete_secret(self) -> None:
        if self._creation_policy != "Owner":
            raise target.TargetRefused(
                "could not delete secret",
                f"unable to delete secret {target.target_name(self.external_secret)}: "
                f"creationPolicy={self._creation_policy} is not Owner",
            )
        if self._secret:
            self._api.delete(path_of(self._secret))
            self._note("Deleted", _DELETED[1])

    def _delete_former_targets(self) -> None:
        """ESO finds them by label, so a Secret that a namesake left behind goes too."""
        path = resource_path("v1", "Secret", self.external_secret["metadata"]["namespace"])
        mark = f"{target.CREATED_BY_LABEL}={target.creator_mark(self.external_secret)}"
        for secret in self._api.items(f"{path}?{urlencode({'labelSelector': mark})}"):
            name = secret["metadata"]["name"]
            if name != target.target_name(self.external_secret):
                self._api.delete(f"{path}/{name}")
                self._note("Deleted", "secret deleted because it was orphaned")

    @contextmanager
    def _failing_as(self, summary: str) -> Iterator[None]:
        try:
            yield
        except (target.TargetRefused, ApiUnreachable):
            raise
        except SyncError as error:
            self._report_failure(summary, str(error))
            raise Retry from None
        except ApiError as error:
            if error.status == 409:
                raise
            self._report_failure(summary, error.message)
            raise Retry from None

    def _note(self, reason: str, message: str) -> None:
        self._events.record(self.external_secret, "Normal", reason, message)

    def _report_failure(self, summary: str, detail: str) -> None:
        self._events.record(self.external_secret, "Warning", "UpdateFailed", detail)
        self._status.setdefault("refreshTime", None)
        self._report(ready=False, reason="SecretSyncedError", message=summary)

    def _report(self, *, ready: bool, reason: str, message: str) -> None:
        logger.info("%s: %s", Key.of("ExternalSecret", self.external_secret), message)
        self._status["conditions"] = next_conditions(
            self.external_secret, ready=ready, reason=reason, message=message
        )
        if self._status == self.external_secret.get("status"):
            return
        # Not a merge patch, which cannot store a null. Testing the UID rather than the version
        # keeps this outcome, and its binding, when the spec was edited in the meantime.
        operations = [
            {
                "op": "test",
                "path": "/metadata/uid",
                "value": self.external_secret["metadata"]["uid"],
            },
            {"op": "add", "path": "/status", "value": self._status},
        ]
        self.external_secret = self._api.request(
            "PATCH",
            f"{path_of(self.external_secret)}/status?fieldManager={COMPONENT}",
            operations,
            "application/json-patch+json",
        )
