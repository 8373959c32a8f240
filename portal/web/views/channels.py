"""Notification channels."""

import uuid

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from portal.documents.canonical import Json
from portal.notifications import channels, outbox, queries
from portal.notifications.models import Channel
from portal.notifications.recipients import can_mail
from portal.notifications.topics import CHECKPOINT, TOPICS
from portal.refusals import Conflict, Malformed, Refusal
from portal.tenants.access import tenants_for
from portal.web.offers import why_not
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_page, form_status
from portal.web.shown_once import redirect_to_show, render_showing
from portal.web.views.notifications import log_page


def _typed(request: PageRequest, *fields: str) -> Json:
    typed = {field: request.POST.get(field, "") for field in ("name", "destination", *fields)}
    return typed | {"topics": request.POST.getlist("topics")}


@require_safe
def channel_list(request: PageRequest) -> HttpResponse:
    actor = request.actor
    context = {
        "page": page_of(request, queries.channels_for(actor)),
        "may_add": actor.is_platform_admin or actor.tenants_where("owner"),
    }
    return render(request, "notifications/channels.html", context)


@form_page
def add_channel(request: PageRequest) -> HttpResponse:
    actor, refusal = request.actor, None
    values: Json = {"topics": [name for name, topic in TOPICS.items() if topic.for_tenants]}
    if request.method == "POST":
        values = _typed(request, "kind", "tenant")
        try:
            channel, key = channels.create_channel(actor, **values)
        except (Conflict, Malformed) as obstacle:
            refusal = obstacle
        else:
            if key:
                return redirect_to_show(request, key, "web:channel", channel.id)
            messages.success(request, "The channel is added. Send it a test.")
            return redirect("web:channel", channel.id)
    names = tenants_for(actor).values_list("name", flat=True)
    tenants = [name for name in names if actor.manages(name)]
    channels.require_manager(actor, tenants[0] if tenants else "")
    context = {
        "values": values,
        "refusal": refusal,
        "tenants": tenants,
        "kinds": Channel.Kind.choices,
        "topics": [t for t in TOPICS.values() if t.for_tenants or actor.is_platform_admin],
    }
    status = form_status(request, refusal)
    return render(request, "notifications/new_channel.html", context, status=status)


@form_page
def channel_detail(request: PageRequest, channel_id: uuid.UUID) -> HttpResponse:
    if request.method != "POST":
        return _channel_page(request, channel_id)
    values = _typed(request, "state")
    try:
        channels.update_channel(request.actor, channel_id, **values)
    except (Conflict, Malformed) as refusal:
        return _channel_page(request, channel_id, values=values, refusal=refusal)
    messages.success(request, "The channel is saved.")
    return redirect("web:channel", channel_id)


def _channel_page(
    request: PageRequest,
    channel_id: uuid.UUID,
    *,
    values: Json | None = None,
    refusal: Refusal | None = None,
) -> HttpResponse:
    actor = request.actor
    channel = queries.channel_for(actor, channel_id)
    context = {
        "channel": channel,
        "values": values or channel,
        "topics": [
            topic
            for topic in TOPICS.values()
            if (topic.for_tenants or not channel.tenant)
            and (topic.name != CHECKPOINT or channel.kind == Channel.Kind.WEBHOOK)
        ],
        "may_manage": actor.manages(channel.tenant_name),
        "can_mail": can_mail(),
        "why_no_test": why_not(outbox.require_a_way_to, channel),
        "page": log_page(request, queries.messages_for(actor).filter(channel=channel)),
        "refusal": refusal,
    }
    status = form_status(request, refusal)
    return render_showing(request, "notifications/channel.html", context, status)


@require_POST
def send_test(request: PageRequest, channel_id: uuid.UUID) -> HttpResponse:
    try:
        outbox.send_test(request.actor, channel_id)
    except Conflict as refusal:
        return _channel_page(request, channel_id, refusal=refusal)
    messages.success(request, "A test is on its way. The log below shows how it went.")
    return redirect("web:channel", channel_id)


@require_POST
def rotate_key(request: PageRequest, channel_id: uuid.UUID) -> HttpResponse:
    key = channels.rotate_key(request.actor, channel_id)
    return redirect_to_show(request, key, "web:channel", channel_id)


@require_POST
def remove(request: PageRequest, channel_id: uuid.UUID) -> HttpResponse:
    channels.remove_channel(request.actor, channel_id)
    messages.success(request, "The channel is removed.")
    return redirect("web:channels")
