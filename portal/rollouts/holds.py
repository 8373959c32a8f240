"""Which earlier revision a mapping keeps on the clusters that wait for their wave."""

from collections.abc import Iterable
from functools import cache, partial
from uuid import UUID

from django.db.models import QuerySet

from portal.changes.models import Revision
from portal.documents.canonical import Json
from portal.documents.mapping import MappingDocument
from portal.mappings.steps import Hold, Subject
from portal.policy.estate import Estate
from portal.policy.waves import WaveState, with_new_clusters
from portal.records import batches
from portal.rollouts.models import Member, Rollout


def members_where(**conditions: object) -> QuerySet[Member]:
    members = Member.objects.filter(**conditions).order_by("mapping__created_at")
    return members.select_related("mapping").prefetch_related("mapping__tenant", "rollout")


def newest(member: Member, *, edited: bool = False) -> Subject:
    """A removed mapping is a member too, until the last wave has lost it."""
    mapping = member.mapping
    return Subject(
        mapping, None if mapping.removed_at else mapping.parsed, mapping.revision, edited
    )


def waiting_clusters(rollout: Rollout, estate: Estate) -> dict[str, str]:
    """Return each with its environment."""
    waves = (w for w in with_new_clusters(rollout.waves, estate) if w.state == WaveState.WAITING)
    return {name: wave.environment for wave in waves for name in wave.clusters}


def documents_of(members: Iterable[Member]) -> dict[tuple[UUID, int], Json | None]:
    """Return their former documents, by mapping and revision."""
    documents = {}
    for some in batches(members, 500):
        numbers = {number for member in some for number in member.revisions}
        rows = Revision.objects.filter(record_id__in=[m.pk for m in some], number__in=numbers)
        for key, number, document in rows.values_list("record_id", "number", "document"):
            documents[key, number] = document
    return documents


def holds_of(members: list[Member], estate: Estate) -> dict[UUID, Hold]:
    documents, waiting_in = documents_of(members), cache(partial(waiting_clusters, estate=estate))

    def subject(member: Member, number: int) -> Subject:
        stored = documents.get((member.pk, number))
        document = MappingDocument.model_validate(stored) if stored else None
        if document and not set(document.spec.backends) <= estate.backends.keys():
            document = None  # Its deliveries are held as they are.
        return Subject(member.mapping, document, number, edited=False)

    return {
        member.pk: Hold(
            waiting_in(member.rollout),
            member.former_on,
            {number: subject(member, number) for number in sorted(member.revisions)},
        )
        for member in members
    }
