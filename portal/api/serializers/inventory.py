from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from portal.api.serializers.base import Answer, FindingSerializer, OptionalText, Texts
from portal.api.serializers.changes import ChangeSerializer
from portal.api.serializers.deliveries import ExplanationSerializer
from portal.documents.canonical import Json
from portal.inventory.adoption_plans import planned_change
from portal.inventory.findings import FINDINGS
from portal.inventory.models import Adoption, AdoptionItem
from portal.mappings.states import EXPLANATIONS
from portal.refusals import Conflict


class InventoryFindingSerializer(Answer):
    code = serializers.CharField(help_text=f"Such as {', '.join(FINDINGS)}.")
    message = serializers.CharField()


class UnmanagedSerializer(Answer):
    id = serializers.IntegerField()
    cluster = serializers.CharField(source="cluster.name")
    namespace = OptionalText()
    name = serializers.CharField()
    uid = serializers.CharField()
    tenant = OptionalText(help_text="The one that is granted the namespace today.")
    tracked_by = OptionalText(help_text="Such as Argo CD, Flux or Helm.")
    findings = InventoryFindingSerializer(many=True)
    first_seen_at = serializers.DateTimeField()
    observed_at = serializers.DateTimeField(source="cluster.survey.observed_at", allow_null=True)
    ended_at = serializers.DateTimeField(allow_null=True)
    ending = OptionalText(help_text="deleted, adopted or out-of-sight")


class KeyReferenceSerializer(Answer):
    store_kind = serializers.CharField(source="kind")
    store = serializers.CharField()
    key = serializers.CharField(help_text="As the object spells it.")
    find = serializers.BooleanField(help_text="The key is a path below which ESO searches.")


class UnmanagedSecretSerializer(UnmanagedSerializer):
    secret_name = serializers.CharField()
    references = KeyReferenceSerializer(many=True)
    state = serializers.CharField(source="shown_state")
    cause = OptionalText(source="shown_cause")
    detail = OptionalText()
    explanation = serializers.SerializerMethodField()
    waiting_change_id = serializers.UUIDField(
        source="waiting_change",
        allow_null=True,
        help_text="The pending change that would adopt it.",
    )

    @extend_schema_field(ExplanationSerializer(allow_null=True))
    def get_explanation(self, row: Any) -> Any:
        explanation = EXPLANATIONS.get(row.shown_cause)
        return explanation and ExplanationSerializer(explanation).data


class UnmanagedStoreSerializer(UnmanagedSerializer):
    kind = serializers.CharField()
    provider = serializers.CharField()
    health = serializers.CharField(source="shown_health")


class CoverageSerializer(Answer):
    cluster = serializers.CharField()
    observed_at = serializers.DateTimeField(allow_null=True)
    gap = OptionalText(help_text="Why its inventory may be incomplete or out of date.")


class AdoptionItemSerializer(Answer):
    id = serializers.IntegerField(source="subject_id", help_text="The object's, in the inventory.")
    cluster = serializers.CharField(source="subject.cluster.name")
    namespace = serializers.CharField(source="subject.namespace")
    name = serializers.CharField(source="subject.name")
    state = serializers.ChoiceField(AdoptionItem.State.values)
    mapping = OptionalText()
    problems = FindingSerializer(many=True)


class AdoptionSerializer(Answer):
    id = serializers.UUIDField()
    tenant = serializers.CharField(source="tenant.name")
    author = serializers.CharField(source="author.username")
    created_at = serializers.DateTimeField()
    state = serializers.ChoiceField(Adoption.State.values)
    outcome = OptionalText(
        help_text="Why the whole request was refused, or its plan no longer holds."
    )
    change_id = serializers.UUIDField(allow_null=True)


class AdoptionDetailSerializer(AdoptionSerializer):
    objects = AdoptionItemSerializer(source="items", many=True)
    planned_change = ChangeSerializer(
        allow_null=True, help_text="Set while a dry run's plan holds."
    )

    def to_representation(self, adoption: Any) -> Json:
        adoption.planned_change = None
        if adoption.state == Adoption.State.PLANNED:
            try:
                adoption.planned_change = planned_change(adoption)
            except Conflict as obstacle:
                adoption.outcome = obstacle.message
        return super().to_representation(adoption)


class SharedKeySerializer(Answer):
    backend = serializers.CharField()
    key = serializers.CharField()
    tenants = Texts()


class EstateDraftSerializer(Answer):
    objects = serializers.IntegerField(help_text="How many ExternalSecrets the inventory has.")
    documents = serializers.ListField(child=serializers.DictField(), help_text="Ready for apply/.")
    shared_keys = SharedKeySerializer(many=True, help_text="Those that several tenants read.")
    notes = Texts()


class BulkAdoptionSerializer(Answer):
    id = serializers.UUIDField()
    author = serializers.CharField(source="author.username")
    created_at = serializers.DateTimeField()


class TenantAdoptionSerializer(AdoptionSerializer):
    taken = serializers.IntegerField()
    left_out = serializers.IntegerField()


class ReasonSerializer(Answer):
    code = serializers.CharField()
    count = serializers.IntegerField()
    message = serializers.CharField(help_text="That of the first such object.")
    examples = Texts(help_text="Each as CLUSTER/NAMESPACE/NAME.")


class BulkProgressSerializer(Answer):
    id = serializers.UUIDField(source="bulk.id")
    author = serializers.CharField(source="bulk.author.username")
    created_at = serializers.DateTimeField(source="bulk.created_at")
    state = serializers.CharField(help_text="reading, planned, proposing, proposed or refused")
    taken = serializers.IntegerField()
    left_out = serializers.IntegerField()
    reasons = ReasonSerializer(many=True)
    adoptions = TenantAdoptionSerializer(many=True)
