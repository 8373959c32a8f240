from rest_framework import serializers

from portal.api.serializers.base import Answer, OptionalText
from portal.posture.checks.answers import LEVELS


class PostureFindingSerializer(Answer):
    """`detail` and `fix` are empty for a tenant's members."""

    check = serializers.CharField()
    title = serializers.CharField()
    level = serializers.ChoiceField(LEVELS)
    summary = serializers.CharField()
    detail = serializers.CharField()
    fix = serializers.CharField()


class OperatorInstanceSerializer(Answer):
    """`scope` is the one namespace that it watches, or null for all."""

    namespace = serializers.CharField()
    name = serializers.CharField()
    version = OptionalText()
    controller_class = serializers.CharField()
    scope = OptionalText()
    cluster_stores = serializers.BooleanField()
    running = serializers.BooleanField()


class PostureSerializer(Answer):
    """`level` is the worst of the findings."""

    cluster = serializers.CharField(source="cluster.name")
    environment = serializers.CharField(source="cluster.environment.name")
    level = serializers.ChoiceField(LEVELS)
    checked_at = serializers.DateTimeField(allow_null=True)
    credential_expires_at = serializers.DateTimeField(allow_null=True)
    findings = PostureFindingSerializer(many=True)
    instances = OperatorInstanceSerializer(many=True, allow_null=True)


class KubernetesListSerializer(Answer):
    """Objects for `kubectl apply -f -`."""

    api_version = serializers.CharField(default="v1")
    kind = serializers.CharField(default="List")
    items = serializers.ListField(child=serializers.DictField(), source="objects")
