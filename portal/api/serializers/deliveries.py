from functools import cache
from typing import Any

from django.db.models import prefetch_related_objects
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from portal.api.serializers.base import Answer, OptionalText, Texts
from portal.documents.canonical import Json
from portal.mappings.models import Delivery, Fate
from portal.mappings.operations import RefreshOutcome, can_overwrite
from portal.mappings.queries import rendered_manifest, shown_detail
from portal.mappings.states import EXPLANATIONS, Cause, State

STATES = [state.value for state in State]
CAUSES = [cause.value for cause in Cause if cause]
RECENT_TRANSITIONS = 100

# Not an enum in the schema: a client built from it must survive a cause that is added later.
_CAUSE_HELP = f"Such as {', '.join(CAUSES)}."


class ExplanationSerializer(Answer):
    summary = serializers.CharField()
    who = serializers.CharField(help_text="Who should act: tenant, or platform team.")
    next_step = serializers.CharField()


@cache
def _explanation(cause: str) -> Json | None:
    explanation = EXPLANATIONS.get(cause)
    return dict(ExplanationSerializer(explanation).data) if explanation else None


class RefreshStatusSerializer(Answer):
    requested_at = serializers.DateTimeField(source="refresh_requested_at", allow_null=True)
    confirmed_at = serializers.DateTimeField(source="refresh_confirmed_at", allow_null=True)
    outstanding = serializers.BooleanField(
        source="refresh_outstanding", help_text="The operator has not confirmed the last request."
    )


class RemovalSerializer(Answer):
    change_id = serializers.UUIDField()
    secret = serializers.CharField(help_text="keep or remove")
    releases = serializers.BooleanField(help_text="The ExternalSecret stays too.")
    created_at = serializers.DateTimeField()


class PlaceSerializer(Answer):
    cluster = serializers.CharField(source="cluster.name")
    namespace = serializers.CharField()
    external_secret_name = serializers.CharField(source="name")
    secret_name = serializers.CharField()


class DeliveryPlaceSerializer(PlaceSerializer):
    id = serializers.IntegerField()
    tenant = serializers.CharField(source="tenant.name")
    mapping = serializers.CharField(source="mapping.name")


class DeliverySerializer(DeliveryPlaceSerializer):
    state = serializers.ChoiceField(STATES, source="shown_state")
    cause = OptionalText(source="shown_cause", help_text=_CAUSE_HELP)
    observed_at = serializers.DateTimeField(source="cluster.status.observed_at", allow_null=True)
    detail = serializers.SerializerMethodField()
    explanation = serializers.SerializerMethodField()
    revision = serializers.IntegerField(help_text="The mapping's revision that is wanted here.")
    keys = Texts()
    refresh = RefreshStatusSerializer(source="*")
    removal = RemovalSerializer(allow_null=True)
    overwritable = serializers.SerializerMethodField()
    ended_at = serializers.DateTimeField(allow_null=True)

    def get_detail(self, delivery: Delivery) -> str | None:
        return shown_detail(delivery) or None

    @extend_schema_field(ExplanationSerializer(allow_null=True))
    def get_explanation(self, delivery: Any) -> Json | None:
        return _explanation(delivery.shown_cause)

    def get_overwritable(self, delivery: Delivery) -> bool:
        return can_overwrite(delivery)


class TransitionSerializer(Answer):
    time = serializers.DateTimeField()
    revision = serializers.IntegerField()
    state = serializers.ChoiceField(STATES)
    cause = OptionalText(help_text=_CAUSE_HELP)
    detail = OptionalText()


class DeliveryDetailSerializer(DeliverySerializer):
    history = serializers.SerializerMethodField(
        help_text=f"The last {RECENT_TRANSITIONS} transitions, newest first."
    )
    manifest = serializers.SerializerMethodField(help_text="The ExternalSecret that is wanted.")

    @extend_schema_field(TransitionSerializer(many=True))
    def get_history(self, delivery: Delivery) -> Any:
        recent = delivery.transitions.order_by("-id")[:RECENT_TRANSITIONS]
        return TransitionSerializer(recent, many=True).data

    def get_manifest(self, delivery: Delivery) -> Json:
        return rendered_manifest(delivery)


class SkippedDeliverySerializer(DeliveryPlaceSerializer):
    reason = serializers.CharField()


class RefreshOutcomeSerializer(Answer):
    requested = DeliveryPlaceSerializer(many=True)
    skipped = serializers.SerializerMethodField()

    def to_representation(self, outcome: RefreshOutcome) -> Json:
        deliveries = [*outcome.requested, *(delivery for delivery, _ in outcome.skipped)]
        prefetch_related_objects(deliveries, "tenant", "mapping")
        return super().to_representation(outcome)

    @extend_schema_field(SkippedDeliverySerializer(many=True))
    def get_skipped(self, outcome: RefreshOutcome) -> list[Json]:
        place = DeliveryPlaceSerializer()
        return [place.to_representation(d) | {"reason": reason} for d, reason in outcome.skipped]


class HeldObjectSerializer(PlaceSerializer):
    id = serializers.UUIDField()
    creation_policy = serializers.CharField()
    revision = serializers.IntegerField()
    found_at = serializers.DateTimeField()
    removal = RemovalSerializer(allow_null=True)


class ReceivedSerializer(Answer):
    """Another tenant's delivery into one of this tenant's namespaces."""

    tenant = serializers.CharField(help_text="The one that delivers it.")
    cluster = serializers.CharField()
    namespace = serializers.CharField()
    name = serializers.CharField()
    secret_name = serializers.CharField()
    state = serializers.CharField()


class TroubleSerializer(Answer):
    """One thing to fix: in a cluster if it is the platform team's, else in a mapping."""

    cause = serializers.CharField(help_text=_CAUSE_HELP)
    explanation = ExplanationSerializer()
    delivery_count = serializers.IntegerField(source="deliveries")
    cluster = OptionalText()
    tenant = OptionalText()
    mapping = OptionalText()
    detail = OptionalText(help_text="For drift-recurs, who undoes the repairs.")


class ExposureSerializer(Answer):
    """One backend key in one Secret, from its commit until the cluster confirmed its end."""

    key = serializers.CharField()
    backend = serializers.CharField(source="backend.name")
    tenant = serializers.CharField(source="delivery.tenant.name")
    mapping = serializers.CharField(source="delivery.mapping.name")
    delivery_id = serializers.IntegerField()
    cluster = serializers.CharField(source="delivery.cluster.name")
    namespace = serializers.CharField(source="delivery.namespace")
    secret_name = serializers.CharField()
    valid_from = serializers.DateTimeField()
    valid_to = serializers.DateTimeField(allow_null=True)
    authorised_by = serializers.UUIDField(help_text="The id of a change.")
    ended_by = serializers.UUIDField(allow_null=True)
    retained_copy = serializers.BooleanField(help_text="The Secret outlives the delivery.")
    field_names = Texts(source="fields", help_text="The key's fields. `*` stands for all.")
    versions = Texts(help_text="`latest`, or the versions that the mapping names.")
    gone_at = serializers.DateTimeField(
        allow_null=True, help_text="Null while the Secret may hold it, if only as a retained copy."
    )
    gone_because = OptionalText(source="fate", help_text=f"One of {', '.join(Fate.values)}.")
    attested_by = OptionalText()
