from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Input, Text, match
from portal.api.paging import OffsetQuery
from portal.api.serializers.notifications import (
    ChannelSerializer,
    NetworksSerializer,
    NotificationSerializer,
    PreferencesSerializer,
    SigningKeySerializer,
)
from portal.documents.canonical import Json
from portal.notifications import channels, networks, outbox, preferences, queries
from portal.notifications.models import Channel, Message
from portal.notifications.topics import MUTABLE, TOPICS


class ChannelQuery(OffsetQuery):
    tenant = match("tenant__name")


class NotificationQuery(OffsetQuery):
    channel = serializers.UUIDField(source="channel_id", required=False)
    state = Choice(Message.State.values, required=False)


class NewChannelBody(Input):
    tenant = Text(default="", allow_blank=True, help_text="Leave out for the installation.")
    name = Text()
    kind = Choice(Channel.Kind.values)
    destination = Text(write_only=True, help_text="An e-mail address, or a webhook's URL.")
    topics = serializers.ListField(child=Choice(list(TOPICS)))


class ChannelBody(Input):
    name = Text()
    topics = serializers.ListField(child=Choice(list(TOPICS)))
    state = Choice(Channel.State.values, required=False)
    destination = Text(write_only=True, required=False, help_text="Leave out to keep it.")


class PreferencesBody(Input):
    muted = serializers.ListField(child=Choice(MUTABLE))


class NetworksBody(Input):
    networks = serializers.ListField(child=Text())


class ChannelList(Endpoint):
    @Operation(query=ChannelQuery, answer=ChannelSerializer)
    def get(self) -> QuerySet[Channel]:
        """List the channels of the tenants that you own; for admins and auditors, all."""
        return queries.channels_for(self.actor).filter(**self.query)

    @Operation(
        action="channel.create", body=NewChannelBody, answer=SigningKeySerializer, status=201
    )
    def post(self) -> Json:
        """Add a channel."""
        channel, key = channels.create_channel(self.actor, **self.body)
        return {"channel": channel, "signing_key": key}


class ChannelDetail(Endpoint):
    serializer_class = ChannelSerializer

    @Operation()
    def get(self, channel_id: UUID) -> Channel:
        """Read a channel."""
        return queries.channel_for(self.actor, channel_id)

    @Operation(action="channel.update", body=ChannelBody)
    def put(self, channel_id: UUID) -> Channel:
        """Change, disable or enable a channel."""
        channels.update_channel(self.actor, channel_id, **self.body)
        return queries.channel_for(self.actor, channel_id)

    @Operation(action="channel.remove", status=204)
    def delete(self, channel_id: UUID) -> None:
        """Remove a channel, with its part of the notification log."""
        channels.remove_channel(self.actor, channel_id)


class ChannelTest(Endpoint):
    @Operation(action="channel.test", answer=NotificationSerializer, status=202)
    def post(self, channel_id: UUID) -> Message:
        """Queue a test message."""
        return outbox.send_test(self.actor, channel_id)


class ChannelKey(Endpoint):
    @Operation(action="channel.rotate-key", answer=SigningKeySerializer)
    def post(self, channel_id: UUID) -> Json:
        """Replace a signed webhook's key."""
        key = channels.rotate_key(self.actor, channel_id)
        return {"channel": queries.channel_for(self.actor, channel_id), "signing_key": key}


class NotificationList(Endpoint):
    @Operation(query=NotificationQuery, answer=NotificationSerializer)
    def get(self) -> QuerySet[Message]:
        """List the notifications of your mail and of the channels that you see, newest first."""
        return queries.messages_for(self.actor).filter(**self.query)


class NotificationDetail(Endpoint):
    @Operation(answer=NotificationSerializer)
    def get(self, message_id: UUID) -> Message:
        """Read one entry of the notification log."""
        return queries.message_for(self.actor, message_id)


class NotificationRetry(Endpoint):
    @Operation(action="notification.retry", answer=NotificationSerializer, status=202)
    def post(self, message_id: UUID) -> Message:
        """Try a failed or waiting notification again now."""
        return outbox.retry(self.actor, message_id)


class Preferences(Endpoint):
    serializer_class = PreferencesSerializer

    @Operation()
    def get(self) -> Json:
        """Read the topics of which you get no mail."""
        return {"muted": preferences.muted_by(self.actor)}

    @Operation(action="notification.set-preferences", body=PreferencesBody)
    def put(self) -> Json:
        """Replace the topics of which you get no mail."""
        preferences.set_muted(self.actor, **self.body)
        return {"muted": preferences.muted_by(self.actor)}


class Networks(Endpoint):
    serializer_class = NetworksSerializer

    @Operation()
    def get(self) -> Json:
        """Read the private ranges that webhooks may reach."""
        return {"networks": networks.networks_for(self.actor)}

    @Operation(action="notification.set-networks", body=NetworksBody)
    def put(self) -> Json:
        """Replace the private ranges that webhooks may reach."""
        networks.set_networks(self.actor, **self.body)
        return {"networks": networks.networks_for(self.actor)}
