"""Channels and the notification log, as an actor may see them."""

import uuid

from django.db.models import OuterRef, Q, QuerySet, Subquery

from portal.actors import Actor
from portal.notifications.models import Channel, Message
from portal.refusals import NotFound
from portal.tenants.scoping import own_history


def channels_for(actor: Actor) -> QuerySet[Channel]:
    """Return channels, each with `last_state`: that of its newest message."""
    newest = Message.objects.filter(channel=OuterRef("id")).order_by("-created_at")
    channels: QuerySet[Channel] = (
        Channel.objects.select_related("tenant")
        .defer("tenant__document")
        .annotate(last_state=Subquery(newest.values("state")[:1]))
        .order_by("tenant__name", "name")
    )
    if actor.reads_everything:
        return channels
    owned = channels.filter(tenant__name__in=actor.tenants_where("owner"))
    return own_history(actor, owned, "created_at")


def channel_for(actor: Actor, channel_id: uuid.UUID) -> Channel:
    if channel := channels_for(actor).filter(id=channel_id).first():
        return channel
    raise NotFound("channel")


def messages_for(actor: Actor) -> QuerySet[Message]:
    messages = (
        Message.objects.select_related("channel__tenant", "user")
        .defer("channel__tenant__document")
        .order_by("-created_at", "id")
    )
    if actor.reads_everything:
        return messages
    owned = Q(channel__in=channels_for(actor).values("id"))
    return messages.filter(owned | Q(user_id=actor.user_id))


def message_for(actor: Actor, message_id: uuid.UUID) -> Message:
    if message := messages_for(actor).filter(id=message_id).first():
        return message
    raise NotFound("notification")


def may_retry(actor: Actor, message: Message) -> bool:
    if message.channel:
        return actor.manages(message.channel.tenant_name)
    return actor.is_platform_admin or message.user_id == actor.id
