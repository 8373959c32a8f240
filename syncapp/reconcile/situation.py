"""Everything that a pass decides from, and which delivery each object belongs to."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from uuid import UUID

from portal.manifests import rendering
from portal.manifests.rendering import Stamp
from portal.mappings.models import Delivery
from portal.mappings.states import Cause
from syncapp.kube.events import Clue
from syncapp.kube.seen import Seen
from syncapp.kube.stores import StoreName
from syncapp.reconcile.diagnosis import OPERATOR_PATIENCE

# An operator that is at work only elsewhere may not serve this namespace at all.
_LONGEST_BACKLOG = timedelta(minutes=15)


@dataclass(frozen=True)
class Situation:
    """One cluster at one moment: its deliveries, its objects and the switches in force."""

    installation: str
    deliveries: Sequence[Delivery]
    objects: Sequence[Seen]
    now: datetime
    cluster_time: datetime
    tenant_names: Mapping[UUID, str]
    clues: Mapping[str, Sequence[Clue]] | None = None  # None if the Events could not be read.
    api_version: str = "v1"
    namespaces: Collection[str] = ()  # None listed means the whole cluster.
    forbidden: Collection[str] = ()  # Listed namespaces that the token may not read.
    ungranted: Collection[int] = ()  # Deliveries that fail the check of grants at push.
    paused_tenants: Collection[UUID] = ()
    paused: bool = False
    repairs_drift: bool = True
    doomed: Collection[str] = ()  # UIDs of held objects with a committed removal.
    unencrypted: bool = False  # Its environment requires what the cluster is not known to have.
    stores: Mapping[StoreName, str] = field(default_factory=dict)  # The health of those in use.

    @cached_property
    def by_name(self) -> dict[tuple[str, str], Seen]:
        return {(seen.namespace, seen.name): seen for seen in self.objects}

    @cached_property
    def by_secret(self) -> dict[tuple[str, str], list[Seen]]:
        grouped = defaultdict(list)
        for seen in self.objects:
            grouped[seen.namespace, seen.secret_name].append(seen)
        return grouped

    @cached_property
    def owners(self) -> dict[str, Delivery]:
        """The delivery of each object, by UID. One that is being removed has the first claim."""
        owners: dict[str, Delivery] = {}
        for delivery in sorted(self.deliveries, key=lambda d: (d.removal_id is None, d.id)):
            seen = self.by_name.get((delivery.namespace, delivery.name))
            if seen and (seen.uid == delivery.uid or self._is_stamped_for(seen, delivery)):
                owners.setdefault(seen.uid, delivery)
        return owners

    def _is_stamped_for(self, seen: Seen, delivery: Delivery) -> bool:
        return (
            seen.installation == self.installation
            and seen.marks.get(rendering.MAPPING_ANNOTATION) == str(delivery.mapping_id)
            and seen.marks.get(rendering.CLUSTER_ANNOTATION) == str(delivery.cluster_id)
        )

    @cached_property
    def strays(self) -> dict[str, Seen]:
        """Objects with this installation's id that no delivery explains, by UID."""
        ours = (seen for seen in self.objects if seen.installation == self.installation)
        return {
            seen.uid: seen for seen in ours if seen.uid not in self.owners and not seen.tracked_by
        }

    def is_leaving(self, seen: Seen) -> bool:
        owner = self.owners.get(seen.uid)
        return seen.uid in self.doomed or bool(owner and owner.removal_id)

    def own_object(self, delivery: Delivery) -> Seen | None:
        seen = self.by_name.get((delivery.namespace, delivery.name))
        return seen if seen and self.owners.get(seen.uid) is delivery else None

    def clues_about(self, seen: Seen) -> Sequence[Clue] | None:
        return None if self.clues is None else self.clues.get(seen.uid, ())

    def store_health(self, delivery: Delivery) -> str:
        return self.stores.get(StoreName.used_by(delivery.spec, delivery.namespace), "unknown")

    @cached_property
    def _last_answers(self) -> dict[str, datetime]:
        """When ESO last reported on any object, by namespace, and under "" in the cluster."""
        answers = sorted(
            (time, seen.namespace)
            for seen in self.objects
            for time in (seen.status.refreshed_at, seen.status.since)
            if time
        )
        return {scope: time for time, namespace in answers for scope in (namespace, "")}

    def is_in_backlog(self, seen: Seen) -> bool:
        """Tell whether an operator that has not answered for this object is working on others."""
        if seen.awaits_operator and seen.status.ready is None:
            return False  # It has looked, and left it to an operator of another class.
        asked = seen.deleting_since or seen.applied_at or self.cluster_time
        scope = "" if self.cluster_time - asked < _LONGEST_BACKLOG else seen.namespace
        since = max(asked, self.cluster_time - OPERATOR_PATIENCE)
        return self._last_answers.get(scope, since) > since

    @property
    def cluster_skew(self) -> timedelta:
        return self.cluster_time - self.now

    def stamp(self, delivery: Delivery) -> Stamp:
        return delivery.stamp(self.installation, self.tenant_names[delivery.tenant_id])

    def is_paused(self, delivery: Delivery) -> bool:
        return self.paused or delivery.tenant_id in self.paused_tenants

    def is_resting(self, delivery: Delivery) -> bool:
        return delivery.retry_at is not None and delivery.retry_at > self.now

    def blind_spot(self, namespace: str) -> Cause | None:
        """Say why an object missing from the list may still exist, if it may."""
        if self.namespaces and namespace not in self.namespaces:
            return Cause.OUT_OF_SCOPE
        if namespace in self.forbidden:
            return Cause.NAMESPACE_MISSING
        return None if self.api_version else Cause.NO_OPERATOR
