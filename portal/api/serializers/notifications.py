from rest_framework import serializers

from portal.api.serializers.base import Answer, OptionalText, Texts
from portal.notifications.models import Message


class ChannelSerializer(Answer):
    id = serializers.UUIDField()
    tenant = OptionalText(source="tenant_name", help_text="Null for the installation's own.")
    name = serializers.CharField()
    kind = serializers.CharField()
    destination = serializers.CharField(help_text="The e-mail address, or only the URL's host.")
    topics = Texts()
    state = serializers.CharField()
    created_at = serializers.DateTimeField()


class SigningKeySerializer(Answer):
    channel = ChannelSerializer()
    signing_key = OptionalText(help_text="Of a signed webhook. No later answer has it.")


class AttemptSerializer(Answer):
    time = serializers.DateTimeField()
    result = serializers.CharField()
    status = serializers.IntegerField(allow_null=True, help_text="Of HTTP or SMTP.")
    explanation = serializers.CharField()


class NotificationSerializer(Answer):
    id = serializers.UUIDField()
    channel = serializers.UUIDField(source="channel_id", allow_null=True)
    username = serializers.SerializerMethodField(help_text="For a person's mail.")
    type = serializers.CharField()
    title = serializers.CharField()
    state = serializers.CharField()
    created_at = serializers.DateTimeField()
    next_attempt_at = serializers.DateTimeField(source="due_at", allow_null=True)
    attempts = AttemptSerializer(source="history", many=True)

    def get_username(self, message: Message) -> str | None:
        return message.user.username if message.user else None


class PreferencesSerializer(Answer):
    muted = Texts()


class NetworksSerializer(Answer):
    networks = Texts()
