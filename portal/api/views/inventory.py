from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Flag, Input, Number, PlanQuery, ReasonQuery, Text, match
from portal.api.paging import OffsetQuery
from portal.api.serializers.changes import ChangeSerializer
from portal.api.serializers.deliveries import STATES
from portal.api.serializers.inventory import (
    AdoptionDetailSerializer,
    AdoptionSerializer,
    BulkAdoptionSerializer,
    BulkProgressSerializer,
    CoverageSerializer,
    EstateDraftSerializer,
    UnmanagedSecretSerializer,
    UnmanagedStoreSerializer,
)
from portal.changes.models import Change
from portal.inventory import adopting, adoption_plans, bulk, queries, releasing
from portal.inventory.drafting import EstateDraft, draft_estate
from portal.inventory.findings import FINDINGS, Assessor
from portal.inventory.models import Adoption, BulkAdoption


class InventoryQuery(OffsetQuery):
    tenant = Text(required=False)
    cluster = match("cluster__name")
    namespace = Text(required=False)
    name = Text(required=False)
    tracked_by = Text(required=False)
    finding = Choice(list(FINDINGS), required=False)
    include_ended = Flag(default=False, help_text="Also list what has left the inventory.")


class UnmanagedSecretQuery(InventoryQuery):
    state = Choice(STATES, source="shown_state", required=False)


class AdoptionQuery(ReasonQuery):
    dry_run = Flag(
        default=False, help_text="End as `planned`, and propose nothing until confirmed."
    )


class ConfirmationBody(Input):
    planDigest = Text(source="plan_digest", help_text="Of the plan, as it was read.")  # noqa: N815


class DraftQuery(Input):
    label = Text(default="", help_text="A namespace label: one tenant for each value.")  # type: ignore[assignment]


def _whole_environments(*, default: bool) -> Flag:
    return Flag(
        source="whole_environments",
        default=default,
        help_text="What is the same on every cluster of an environment gets one destination.",
    )


class BulkAdoptionBody(Input):
    confirmTracked = Flag(  # noqa: N815
        source="confirm_tracked", default=False, help_text="Take them from Argo CD, Flux or Helm."
    )
    wholeEnvironments = _whole_environments(default=True)  # noqa: N815


class AdoptionBody(BulkAdoptionBody):
    objects = serializers.ListField(
        source="ids", child=Number(min_value=1), help_text="Ids from the inventory."
    )
    backend = Text(default="", help_text="Move them to this one, whatever their stores read.")
    wholeEnvironments = _whole_environments(default=False)  # noqa: N815


class ReleaseBody(Input):
    mappings = serializers.ListField(source="names", child=Text(), allow_empty=False)
    cluster = Text(default="", help_text="Release them on this cluster only.")


class InventoryList(Endpoint):
    def rows(self, rows_for: Callable[..., QuerySet[Any]]) -> Any:
        query = self.query
        finding, tenant = query.pop("finding", ""), query.pop("tenant", "")
        rows = rows_for(self.actor, ended_too=query.pop("include_ended"), tenant=tenant)
        rows = rows.filter(**query)
        return queries.having_finding(rows, finding) if finding else rows

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return Assessor().annotate(list(super().paginate_queryset(queryset) or ()))


class UnmanagedSecretList(InventoryList):
    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return queries.mark_waiting(self.actor, super().paginate_queryset(queryset))

    @Operation(query=UnmanagedSecretQuery, answer=UnmanagedSecretSerializer)
    def get(self) -> Any:
        """List the ExternalSecrets that the portal does not own."""
        return self.rows(queries.secrets_for)


class UnmanagedSecretDetail(Endpoint):
    @Operation(answer=UnmanagedSecretSerializer)
    def get(self, secret_id: int) -> Any:
        """Read an unmanaged ExternalSecret's references, health and findings."""
        rows = Assessor().annotate([queries.secret_for(self.actor, secret_id)])
        return queries.mark_waiting(self.actor, rows)[0]


class UnmanagedStoreList(InventoryList):
    @Operation(query=InventoryQuery, answer=UnmanagedStoreSerializer)
    def get(self) -> Any:
        """List the stores that the portal does not own."""
        return self.rows(queries.stores_for)


class Coverage(Endpoint):
    @Operation(query=OffsetQuery, answer=CoverageSerializer)
    def get(self) -> list[dict[str, Any]]:
        """Say how fresh and complete each cluster's inventory is."""
        return queries.coverage_for(self.actor)


class AdoptionList(Endpoint):
    @Operation(query=OffsetQuery, answer=AdoptionSerializer)
    def get(self) -> QuerySet[Adoption]:
        """List requests for adoption, newest first."""
        return queries.adoptions_for(self.actor)

    @Operation(
        action="adoption.request",
        query=AdoptionQuery,
        body=AdoptionBody,
        answer=AdoptionDetailSerializer,
        status=202,
    )
    def post(self) -> Adoption:
        """Have a worker read some objects, and propose their adoption in the caller's name."""
        adoption = adopting.request_adoption(self.actor, **self.body, **self.query)
        return queries.adoption_for(self.actor, adoption.id)


class AdoptionDetail(Endpoint):
    @Operation(answer=AdoptionDetailSerializer)
    def get(self, adoption_id: UUID) -> Adoption:
        """Read a request's progress, its change, and why any object was left out."""
        return queries.adoption_for(self.actor, adoption_id)


class ConfirmAdoption(Endpoint):
    @Operation(
        action="adoption.confirm", query=ReasonQuery, body=ConfirmationBody, answer=ChangeSerializer
    )
    def post(self, adoption_id: UUID) -> Change:
        """Propose exactly what your dry run planned."""
        return adoption_plans.confirm_adoption(self.actor, adoption_id, **self.body, **self.query)


class Draft(Endpoint):
    @Operation(action="inventory.draft", query=DraftQuery, answer=EstateDraftSerializer)
    def get(self) -> EstateDraft:
        """Draft the Backends, Tenants and narrowest grants that cover the inventory."""
        return draft_estate(self.actor, **self.query)


class BulkAdoptionList(Endpoint):
    @Operation(query=OffsetQuery, answer=BulkAdoptionSerializer)
    def get(self) -> QuerySet[BulkAdoption]:
        """List the adoptions for all tenants, newest first."""
        return bulk.bulk_adoptions_for(self.actor)

    @Operation(
        action="adoption.request-all",
        query=AdoptionQuery,
        body=BulkAdoptionBody,
        answer=BulkProgressSerializer,
        status=202,
    )
    def post(self) -> bulk.Progress:
        """Have workers read every tenant's objects, and propose each tenant's adoption."""
        started = bulk.request_bulk_adoption(self.actor, **self.body, **self.query)
        return bulk.progress_of(self.actor, started.id)


class BulkAdoptionDetail(Endpoint):
    @Operation(answer=BulkProgressSerializer)
    def get(self, bulk_id: UUID) -> bulk.Progress:
        """Read the counts, the reasons of those left out, and each tenant's adoption."""
        return bulk.progress_of(self.actor, bulk_id)


class ConfirmBulkAdoption(Endpoint):
    @Operation(
        action="adoption.confirm-all", query=ReasonQuery, answer=BulkProgressSerializer, status=202
    )
    def post(self, bulk_id: UUID) -> bulk.Progress:
        """Have workers propose exactly what your dry run planned."""
        return bulk.confirm_bulk_adoption(self.actor, bulk_id, **self.query)


class Release(Endpoint):
    @Operation(action="change.propose", query=PlanQuery, body=ReleaseBody, answer=ChangeSerializer)
    def post(self, tenant: str) -> Change:
        """Propose ending mappings' deliveries, and leaving their ExternalSecrets running."""
        return releasing.release(self.actor, tenant, **self.body, **self.query)
