from uuid import UUID

from django.db.models import QuerySet

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Text, match
from portal.api.paging import OffsetQuery
from portal.api.serializers.stores import (
    ManagedStoreStateSerializer,
    StorePrerequisiteSerializer,
    TenantPolicySerializer,
)
from portal.providers.base import Policy
from portal.stores import operations, queries
from portal.stores.models import STORE, ManagedStore


class GeneratorQuery(OffsetQuery):
    tenant = match("tenant__name")
    cluster = match("cluster__name")
    namespace = Text(required=False)


class StoreQuery(GeneratorQuery):
    backend = match("backend__name")


class TenantPolicyQuery(OffsetQuery):
    backend = Text(required=False)
    environment = Text(required=False)


class StoreList(Endpoint):
    @Operation(query=StoreQuery, answer=ManagedStoreStateSerializer)
    def get(self) -> QuerySet[ManagedStore]:
        """List the SecretStores that the portal writes, with their health."""
        return queries.stores_for(self.actor).filter(kind=STORE, **self.query)


class GeneratorList(Endpoint):
    @Operation(query=GeneratorQuery, answer=ManagedStoreStateSerializer)
    def get(self) -> QuerySet[ManagedStore]:
        """List the generators that the portal writes."""
        return queries.stores_for(self.actor).filter(**self.query).exclude(kind=STORE)


class OverwriteStore(Endpoint):
    @Operation(action="store.overwrite", answer=ManagedStoreStateSerializer)
    def post(self, store_id: UUID) -> ManagedStore:
        """Let the worker repair a drifted store or generator, on a cluster that only reports."""
        return operations.overwrite_store(self.actor, store_id)


class PrerequisiteList(Endpoint):
    @Operation(query=OffsetQuery, answer=StorePrerequisiteSerializer)
    def get(self, name: str) -> list[queries.Prerequisite]:
        """List the ServiceAccounts and Secrets that a tenant's managed stores need."""
        return queries.prerequisites_for(self.actor, name)


class TenantPolicyList(Endpoint):
    @Operation(query=TenantPolicyQuery, answer=TenantPolicySerializer)
    def get(self, name: str) -> list[Policy]:
        """Generate the policies with which backends hold a tenant to its grants."""
        return queries.policies_for(self.actor, name, **self.query)
