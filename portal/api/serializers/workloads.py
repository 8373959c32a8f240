from rest_framework import serializers

from portal.api.serializers.base import Answer, Texts
from portal.workloads.queries import ANSWERS


class WorkloadSerializer(Answer):
    kind = serializers.CharField()
    name = serializers.CharField()
    keys = Texts(help_text="Those of the Secret that it names.")
    optional = Texts(help_text="Those of them that it starts without.")
    whole = serializers.BooleanField(help_text="It takes whatever keys there are.")


class SecretUseSerializer(Answer):
    delivery_id = serializers.IntegerField(source="id")
    tenant = serializers.CharField(source="tenant.name")
    mapping = serializers.CharField(source="mapping.name")
    cluster = serializers.CharField(source="cluster.name")
    namespace = serializers.CharField()
    secret_name = serializers.CharField()
    use = serializers.ChoiceField(ANSWERS)
    workloads = WorkloadSerializer(many=True, allow_null=True, help_text="Null if not known.")
    listed_at = serializers.DateTimeField(allow_null=True)
