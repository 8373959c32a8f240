"""Catalogues, and what can be asked and done about one key."""

from typing import Any

from django.db.models import QuerySet

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Flag, Input, Number, Text
from portal.api.paging import OffsetQuery
from portal.api.serializers.catalogue import (
    BackendKeySerializer,
    CatalogueEntrySerializer,
    KeyUseSerializer,
    ListingSerializer,
    PortalPolicySerializer,
)
from portal.api.serializers.changes import ChangeSerializer
from portal.api.serializers.deliveries import RefreshOutcomeSerializer
from portal.catalogue import browsing, listings, refreshing, revoking
from portal.catalogue.policies import Policy, policies_for
from portal.catalogue.progress import Use
from portal.catalogue.uses import Key, key_named
from portal.changes.edits import KEEP, REMOVE
from portal.changes.models import Change
from portal.mappings.operations import RefreshOutcome


class KeyListQuery(OffsetQuery):
    backend = Text(default="")
    tenant = Text(default="", help_text="Only keys that this tenant's grants reach.")
    search = Text(default="", max_length=512, help_text="Part of a key.")
    report = Choice(
        [browsing.UNUSED, browsing.UNROTATED],
        required=False,
        help_text="Granted keys that no delivery fetches, or mapped keys with an old version.",
    )
    days = Number(
        default=browsing.DEFAULT_DAYS, max_value=browsing.MOST_DAYS, help_text="For unrotated."
    )


class KeyQuery(Input):
    key = Text(help_text="A backend key, with its placeholders written out.")
    environment = Text(
        default="", help_text="Only the secret that this environment reads under the name."
    )


class UsesQuery(KeyQuery, OffsetQuery):
    pass


class ReasonedKeyQuery(KeyQuery):
    reason = Text(default="", allow_blank=True, help_text="Why, for the audit log.")


class RestoreQuery(ReasonedKeyQuery):
    dry_run = Flag(default=False, help_text="Answer with the plan, and store no change.")


class RevokeQuery(RestoreQuery):
    secret = Choice([KEEP, REMOVE], default=REMOVE, help_text="What happens to the Secrets.")


class KeyList(Endpoint):
    @Operation(query=KeyListQuery, answer=CatalogueEntrySerializer)
    def get(self) -> QuerySet[Any]:
        """List the catalogued keys that your grants reach."""
        shown = listings.listings_for(self.actor, self.query.pop("backend"))
        return browsing.entries_for(self.actor, shown, **self.query)


class Listings(Endpoint):
    @Operation(query=OffsetQuery, answer=ListingSerializer)
    def get(self, name: str) -> list[listings.Listing]:
        """Read the age and last error of a backend's catalogue, for each service behind it."""
        return listings.listings_for(self.actor, listings.backend_named(self.actor, name).name)


class ListAgain(Endpoint):
    @Operation(action="catalogue.refresh", status=204)
    def post(self, name: str) -> None:
        """Ask a worker to list the backend now."""
        listings.request_listing(self.actor, name)


class Policies(Endpoint):
    @Operation(query=OffsetQuery, answer=PortalPolicySerializer)
    def get(self, name: str) -> list[Policy]:
        """Read the metadata-only policy that the portal's own log-in needs."""
        return policies_for(self.actor, name)


class KeyDetail(Endpoint):
    @Operation(query=KeyQuery, answer=BackendKeySerializer)
    def get(self, name: str) -> Key:
        """Read what is known of a key, and which clusters have confirmed its refresh or removal."""
        return key_named(self.actor, name, **self.query)


class Uses(Endpoint):
    @Operation(query=UsesQuery, answer=KeyUseSerializer)
    def get(self, name: str) -> list[Use]:
        """List the Secrets that hold a key, or did in the last 7 days."""
        return key_named(self.actor, name, **self.query).uses


class Describe(Endpoint):
    @Operation(action="key.describe", query=KeyQuery, status=204)
    def post(self, name: str) -> None:
        """Ask a worker to fetch the version and field names of a key."""
        refreshing.fetch_details(self.actor, name, **self.query)


class RefreshKey(Endpoint):
    @Operation(action="key.refresh", query=ReasonedKeyQuery, answer=RefreshOutcomeSerializer)
    def post(self, name: str) -> RefreshOutcome:
        """Queue a refresh of every delivery that fetches a key, and that you may refresh."""
        return refreshing.refresh_key(self.actor, name, **self.query)


class Revoke(Endpoint):
    @Operation(action="change.propose", query=RevokeQuery, answer=ChangeSerializer)
    def post(self, name: str) -> Change:
        """Put a key beyond every grant, and end each delivery that fetches it."""
        return revoking.revoke_key(self.actor, name, **self.query)


class Restore(Endpoint):
    @Operation(action="change.propose", query=RestoreQuery, answer=ChangeSerializer)
    def post(self, name: str) -> Change:
        """Let mappings fetch a revoked key again."""
        return revoking.restore_key(self.actor, name, **self.query)
