"""Decisions about a roll-out. The change's page draws it."""

import uuid
from functools import partial

from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from portal.changes.queries import change_for
from portal.rollouts import steering
from portal.web.confirming import confirmation_page
from portal.web.kept_forms import resumable
from portal.web.requests import PageRequest
from portal.web.views.changes import act


def _posted(request: PageRequest, *names: str) -> dict[str, str]:
    return {name: request.POST.get(name, "") for name in names}


@require_POST
def retry(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    action = partial(steering.retry, request.actor, change_id, **_posted(request, "halt_id"))
    return act(request, change_id, action, "The wave is tried again.")


@require_POST
def skip(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    posted = _posted(request, "halt_id", "reason", "cluster")
    action = partial(steering.skip, request.actor, change_id, **posted)
    return act(request, change_id, action, "The wave no longer waits for that cluster.")


@require_POST
def go_on(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    posted = _posted(request, "halt_id", "reason")
    action = partial(steering.go_on, request.actor, change_id, **posted)
    return act(request, change_id, action, "The roll-out goes on.")


@require_POST
def break_glass(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    action = partial(steering.break_glass, request.actor, change_id, **_posted(request, "reason"))
    return act(request, change_id, action, "Released everywhere. Somebody else must review this.")


@resumable
def roll_back(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    change = change_for(request.actor, change_id, requests=False)
    request.actor.require("editor", change.ref.tenant)
    return confirmation_page(
        request,
        partial(steering.roll_back, request.actor, change_id),
        title=f"Roll back: {change.summary}",
        verb="Roll back",
        back=reverse("web:change", args=[change_id]),
    )
