from functools import cached_property
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from portal.api.serializers.base import Answer, OptionalText, Texts
from portal.catalogue.errors import CATALOGUE_ERRORS
from portal.catalogue.listings import Listing, listings_for
from portal.catalogue.models import Entry
from portal.catalogue.progress import PROGRESS
from portal.catalogue.uses import Key
from portal.inventory.queries import secrets_reading


class ListingSerializer(Answer):
    environments = Texts(source="source.environments")
    health = serializers.CharField(help_text="pending, ready, stale or failed")
    listed_at = serializers.DateTimeField(source="catalogue.listed_at", allow_null=True)
    attempted_at = serializers.DateTimeField(source="catalogue.attempted_at", allow_null=True)
    error = OptionalText(
        source="catalogue.error", help_text=f"Such as {', '.join(CATALOGUE_ERRORS)}."
    )
    explanation = OptionalText()
    key_count = serializers.SerializerMethodField(help_text="For platform admins and auditors.")

    def get_key_count(self, listing: Listing) -> int | None:
        return listing.catalogue.key_count if self.actor.reads_everything else None


class KeyDetailsSerializer(Answer):
    key = serializers.CharField()
    version = OptionalText()
    changed_at = serializers.DateTimeField(allow_null=True)
    deleted = serializers.BooleanField(help_text="Or scheduled for deletion, and unreadable.")
    expires_at = serializers.DateTimeField(allow_null=True)
    field_names = Texts(source="fields", allow_null=True)
    described_at = serializers.DateTimeField(
        allow_null=True, help_text="When details that cost a call for each key were last fetched."
    )


class CatalogueEntrySerializer(KeyDetailsSerializer):
    backend = serializers.SerializerMethodField()
    environments = serializers.SerializerMethodField()
    in_use = serializers.BooleanField(help_text="A delivery that you can see fetches it.")

    @cached_property
    def _listings(self) -> dict[UUID, Listing]:
        return {listing.catalogue.id: listing for listing in listings_for(self.actor)}

    def get_backend(self, entry: Entry) -> str:
        return self._listings[entry.catalogue_id].backend.name

    def get_environments(self, entry: Entry) -> list[str]:
        return self._listings[entry.catalogue_id].source.environments


class CataloguedKeySerializer(Answer):
    listing = ListingSerializer()
    entry = KeyDetailsSerializer(allow_null=True)


class KeyUseSerializer(Answer):
    key = serializers.CharField(source="exposure.key", help_text="As the mapping spells it.")
    tenant = serializers.CharField(source="exposure.delivery.tenant.name")
    mapping = serializers.CharField(source="exposure.delivery.mapping.name")
    delivery_id = serializers.IntegerField(source="exposure.delivery_id")
    cluster = serializers.CharField(source="exposure.delivery.cluster.name")
    namespace = serializers.CharField(source="exposure.delivery.namespace")
    secret_name = serializers.CharField(source="exposure.secret_name")
    field_names = Texts(source="exposure.fields", help_text="`*` stands for all.")
    versions = Texts(source="exposure.versions")
    progress = serializers.CharField(help_text=f"One of {', '.join(PROGRESS)}.")
    confirmed_at = serializers.DateTimeField(allow_null=True)
    obstacle = OptionalText()


class KeyInClusterSerializer(Answer):
    name = serializers.CharField()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Uses, by progress.")
    waiting = serializers.BooleanField(source="is_waiting")
    confirmed = serializers.BooleanField(
        source="has_confirmed", help_text="Every use here is refreshed or removed."
    )
    confirmed_at = serializers.DateTimeField(allow_null=True)


class UnmanagedUseSerializer(Answer):
    cluster = serializers.CharField(source="cluster.name")
    namespace = serializers.CharField()
    external_secret_name = serializers.CharField(source="name")
    secret_name = serializers.CharField()


class BackendKeySerializer(Answer):
    backend = serializers.CharField(source="backend.name")
    key = serializers.CharField(source="name")
    revoked_in = Texts(help_text="Environments.")
    catalogues = serializers.SerializerMethodField()
    clusters = KeyInClusterSerializer(many=True)
    unmanaged = serializers.SerializerMethodField(
        help_text="Others' ExternalSecrets, which the portal neither refreshes nor removes."
    )

    @extend_schema_field(CataloguedKeySerializer(many=True))
    def get_catalogues(self, key: Key) -> Any:
        rows = [{"listing": listing, "entry": entry} for listing, entry in key.catalogued]
        return CataloguedKeySerializer(rows, many=True, context=self.context).data

    @extend_schema_field(UnmanagedUseSerializer(many=True))
    def get_unmanaged(self, key: Key) -> Any:
        rows = secrets_reading(self.actor, key.backend.name, key.name)
        return UnmanagedUseSerializer(rows, many=True).data


class PortalPolicySerializer(Answer):
    environments = Texts()
    format = serializers.CharField(help_text="Such as vault-hcl or iam-json")
    advice = serializers.CharField()
    text = serializers.CharField()
