from rest_framework import serializers

from portal.api.serializers.base import Answer


class AuditEventSerializer(Answer):
    sequence = serializers.IntegerField()
    hash = serializers.CharField()
    content = serializers.JSONField(
        help_text="The event as it was hashed, under the audit format's own snake_case names."
    )
