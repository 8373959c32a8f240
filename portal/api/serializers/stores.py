from rest_framework import serializers

from portal.api.serializers.base import Answer, OptionalText, Texts


class ManagedStoreStateSerializer(Answer):
    """One SecretStore or generator that the portal keeps in a namespace."""

    id = serializers.UUIDField()
    tenant = serializers.CharField(source="tenant.name")
    kind = serializers.CharField()
    backend = serializers.CharField(
        source="backend.name", allow_null=True, help_text="Null for a generator."
    )
    cluster = serializers.CharField(source="cluster.name")
    namespace = serializers.CharField()
    name = serializers.CharField()
    state = serializers.CharField(
        source="shown_state",
        help_text="In place: ready, not-ready or unproven. Otherwise pending, blocked, failed, "
        "removing, unknown or unreachable.",
    )
    cause = OptionalText(help_text="As of a delivery.")
    detail = OptionalText()


class StorePrerequisiteSerializer(Answer):
    """An object that a store needs in its namespace, and that the portal does not create."""

    backend = serializers.CharField()
    environment = serializers.CharField()
    namespace = serializers.CharField()
    manifest = serializers.DictField()


class TenantPolicyFileSerializer(Answer):
    name = serializers.CharField()
    purpose = serializers.CharField()
    content = serializers.CharField()


class TenantPolicySerializer(Answer):
    """A tenant's grants of one backend in one environment, in the backend's own terms."""

    backend = serializers.CharField()
    environment = serializers.CharField()
    provider = serializers.CharField()
    files = TenantPolicyFileSerializer(many=True)
    commands = Texts(help_text="Shell commands that apply the files, to run where they are saved.")
    notes = Texts()
