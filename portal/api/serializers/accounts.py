from typing import Any

from rest_framework import serializers

from portal.actors import Actor
from portal.api.serializers.base import Answer, OptionalText


class MeSerializer(Answer):
    id = serializers.UUIDField()
    username = serializers.CharField(source="name")
    type = serializers.CharField()
    token_id = serializers.UUIDField(help_text="The token of this request.")
    roles = serializers.SerializerMethodField(help_text="In the installation.")
    tenant_roles = serializers.DictField(child=serializers.CharField())

    def get_roles(self, actor: Actor) -> list[str]:
        return sorted(actor.installation_roles)


class TokenSerializer(Answer):
    id = serializers.UUIDField()
    username = serializers.CharField(source="user.username")
    label = OptionalText()  # type: ignore[assignment]
    created_at = serializers.DateTimeField(source="valid_from")
    expires_at = serializers.DateTimeField(allow_null=True)
    last_used_at = serializers.DateTimeField(allow_null=True)


class UserSerializer(Answer):
    id = serializers.UUIDField()
    username = serializers.CharField()
    active = serializers.BooleanField(source="is_active")
    roles = serializers.SerializerMethodField(help_text="In the installation.")
    created_at = serializers.DateTimeField()
    last_sign_in_at = serializers.DateTimeField(source="last_login", allow_null=True)

    def get_roles(self, user: Any) -> list[str]:
        return sorted(held.role for held in user.current_roles)
