"""Adding, changing and removing channels."""

import base64
import secrets
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from portal.actors import Actor
from portal.audit import log
from portal.documents.canonical import Json
from portal.documents.fields import Ref
from portal.documents.problems import Problem
from portal.fleet import credentials
from portal.locks import NOTIFICATIONS
from portal.notifications.destinations import checked_address, checked_host
from portal.notifications.models import Channel
from portal.notifications.queries import channel_for
from portal.notifications.topics import CHECKPOINT, TOPICS
from portal.refusals import Conflict, Forbidden, Malformed
from portal.tenants.access import tenant_named, with_current_roles
from portal.texts import accepted_text

MAX_CHANNELS = 25  # Of each tenant, and of the installation.
KEY_PREFIX = "whsec_"


def require_manager(actor: Actor, tenant: str) -> None:
    if not actor.manages(tenant):
        raise Forbidden("Channels are managed by platform admins, and a tenant's by its owners.")


@contextmanager
def managing(
    actor: Actor, action: str, channel_id: uuid.UUID
) -> Iterator[tuple[Channel, log.Entry]]:
    with (
        log.attempt(actor, action, Ref("Channel", str(channel_id))) as entry,
        log.writing(NOTIFICATIONS),
    ):
        actor = with_current_roles(actor)
        channel = channel_for(actor, channel_id)
        entry.subject = channel.ref
        require_manager(actor, channel.tenant_name)
        yield channel, entry


def create_channel(
    actor: Actor,
    *,
    name: str,
    kind: str,
    destination: str,
    topics: Collection[str],
    tenant: str = "",
) -> tuple[Channel, str]:
    """Return the channel and, for a signed webhook, its key, which can never be shown again."""
    with log.attempt(actor, "channel.create") as entry, log.writing(NOTIFICATIONS):
        actor = with_current_roles(actor)
        channel = Channel(tenant=tenant_named(actor, tenant) if tenant else None)
        entry.subject = channel.ref
        require_manager(actor, channel.tenant_name)
        if Channel.objects.filter(tenant=channel.tenant).count() >= MAX_CHANNELS:
            message = f"There are {MAX_CHANNELS} channels here already. Remove one first."
            raise Conflict(message, code="too-many-channels")
        channel.kind = _one_of(kind, Channel.Kind.values, "kind")
        _describe(channel, name, topics)
        _point(channel, destination.strip())
        key = _give_key(channel) if kind == Channel.Kind.WEBHOOK else ""
        channel.save(force_insert=True)
        entry.after = _for_the_record(channel)
        log.record(actor, entry)
    return channel, key


def update_channel(
    actor: Actor,
    channel_id: uuid.UUID,
    *,
    name: str,
    topics: Collection[str],
    state: str = "",
    destination: str = "",
) -> None:
    """An empty state or destination keeps the present one."""
    with managing(actor, "channel.update", channel_id) as (channel, entry):
        before, former_url = _for_the_record(channel), channel.url_id
        _describe(channel, name, topics)
        channel.state = _one_of(state or channel.state, Channel.State.values, "state")
        if destination := destination.strip():
            _point(channel, destination)
        channel.save()
        entry.before, entry.after = before, _for_the_record(channel)
        if channel.url_id != former_url:
            credentials.erase(former_url)
            entry.detail = {"url_replaced": True}
        if entry.detail or entry.before != entry.after:
            log.record(actor, entry)


def rotate_key(actor: Actor, channel_id: uuid.UUID) -> str:
    with managing(actor, "channel.rotate-key", channel_id) as (channel, entry):
        if channel.kind != Channel.Kind.WEBHOOK:
            raise Conflict("Only a signed webhook has a key.", code="not-signed")
        former, key = channel.signing_key_id, _give_key(channel)
        channel.save()
        credentials.erase(former)
        log.record(actor, entry)
    return key


def remove_channel(actor: Actor, channel_id: uuid.UUID) -> None:
    with managing(actor, "channel.remove", channel_id) as (channel, entry):
        entry.before = _for_the_record(channel)
        log.record(actor, entry)
        channel.delete()
        credentials.erase(channel.url_id)
        credentials.erase(channel.signing_key_id)


def _one_of(value: str, choices: Collection[str], field: str) -> str:
    if value not in choices:
        raise Malformed.value(field, f"Use one of: {', '.join(choices)}.")
    return value


def _describe(channel: Channel, name: str, topics: Collection[str]) -> None:
    channel.name = " ".join(accepted_text(name, "name", limit=100, required=True).split())
    if "://" in channel.name:
        raise Malformed.value("name", "A name is shown and recorded, so it cannot hold a URL.")
    siblings = Channel.objects.filter(tenant=channel.tenant).exclude(id=channel.id)
    if siblings.filter(name=channel.name).exists():
        problem = Problem("", "name", "name-taken", "Another channel here has this name.")
        raise Conflict(code="name-taken", problems=[problem])
    if not topics:
        raise Malformed.value("topics", "Choose at least one topic.")
    for topic in topics:
        if not TOPICS[_one_of(topic, TOPICS, "topics")].for_tenants and channel.tenant:
            raise Malformed.value("topics", f"Only the installation's channels can have {topic}.")
    if CHECKPOINT in topics and channel.kind != Channel.Kind.WEBHOOK:
        raise Malformed.value("topics", "Checkpoints go only to signed webhooks.")
    channel.topics = [topic for topic in TOPICS if topic in topics]


def _point(channel: Channel, destination: str) -> None:
    if channel.kind == Channel.Kind.EMAIL:
        channel.destination = checked_address(destination)
    else:
        channel.destination = checked_host(destination)
        channel.url = credentials.store(uuid.uuid4(), destination)


def _give_key(channel: Channel) -> str:
    key = KEY_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    channel.signing_key = credentials.store(uuid.uuid4(), key)
    return key


def _for_the_record(channel: Channel) -> Json:
    fields = ("name", "kind", "destination", "topics", "state")
    return {field: getattr(channel, field) for field in fields}
