"""A person's mail, the notification log, and the ranges that webhooks may reach."""

import uuid

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from portal.accounts.safeguards import on_the_server, refuse_if_two_person
from portal.notifications import networks, outbox, preferences, queries
from portal.notifications.models import Message
from portal.notifications.recipients import can_mail
from portal.notifications.topics import MUTABLE, TOPICS
from portal.refusals import Forbidden, Malformed
from portal.web.offers import why_not
from portal.web.paging import Page, page_of
from portal.web.requests import PageRequest, form_page, form_status


@form_page
def preferences_page(request: PageRequest) -> HttpResponse:
    actor = request.actor
    topics = [
        t for t in TOPICS.values() if t.mailed_to and (t.for_tenants or actor.reads_everything)
    ]
    if request.method == "POST":
        unticked = {topic.name for topic in topics} - set(request.POST.getlist("topics"))
        preferences.set_muted(actor, unticked.intersection(MUTABLE))
        messages.success(request, "Your choices are saved.")
        return redirect("web:notifications")
    context = {"topics": topics, "muted": preferences.muted_by(actor), "can_mail": can_mail()}
    return render(request, "notifications/preferences.html", context)


@form_page
def networks_page(request: PageRequest) -> HttpResponse:
    typed, refusal = request.POST.get("networks", ""), None
    if request.method != "POST":
        typed = "\n".join(networks.networks_for(request.actor))
    else:
        try:
            networks.set_networks(request.actor, typed.replace(",", " ").split())
        except (Forbidden, Malformed) as obstacle:
            if not request.actor.is_platform_admin:
                raise
            refusal = obstacle
        else:
            messages.success(request, "The ranges are saved.")
            return redirect("web:webhook-networks")
    instead = on_the_server("webhooks", "allow", "RANGE")
    why = why_not(refuse_if_two_person, request.actor, instead, act="add or widen a range")
    context = {"typed": typed, "refusal": refusal, "why_not_widen": why}
    status = form_status(request, refusal)
    return render(request, "notifications/networks.html", context, status=status)


def log_page(request: PageRequest, rows: QuerySet[Message]) -> Page:
    page = page_of(request, rows)
    for message in page:
        is_unsent = (
            message.state in (Message.State.PENDING, Message.State.FAILED) and message.attempts
        )
        if is_unsent and queries.may_retry(request.actor, message):
            message.why_no_retry = why_not(outbox.require_a_way_to, message.channel)
            message.offers_retry = not message.why_no_retry
    return page


@require_safe
def notification_log(request: PageRequest) -> HttpResponse:
    rows, state = queries.messages_for(request.actor), request.GET.get("state")
    if state in Message.State.values:
        rows = rows.filter(state=state)
    context = {"page": log_page(request, rows), "state": state, "states": Message.State.values}
    return render(request, "notifications/log.html", context)


@require_POST
def retry(request: PageRequest, message_id: uuid.UUID) -> HttpResponse:
    message = outbox.retry(request.actor, message_id)
    messages.success(request, "It is being sent again.")
    if message.channel_id:
        return redirect("web:channel", message.channel_id)
    return redirect("web:notification-log")
