"""Reviewing changes, and following them into the clusters."""

import uuid
from collections.abc import Callable, Iterable
from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from portal.changes import reviewing
from portal.changes.models import Change
from portal.changes.queries import change_for, changes_awaiting, changes_for, possible_approvers
from portal.mappings.queries import deliveries_for
from portal.refusals import Conflict, Malformed, Refusal
from portal.web.filters import ChangeFilters
from portal.web.paging import page_of
from portal.web.requests import PageRequest, form_status
from portal.web.spreads import Spread, spreads_of_deliveries


@require_safe
def inbox(request: PageRequest) -> HttpResponse:
    actor = request.actor
    awaiting = changes_awaiting(actor)
    pending = changes_for(actor).filter(state=Change.State.PENDING)
    others = pending.exclude(author_id=actor.id).exclude(id__in=awaiting.values("id"))
    context = {
        "awaiting": page_of(request, awaiting),
        "mine": page_of(request, pending.filter(author_id=actor.id), "mine"),
        "others": page_of(request, others, "others"),
    }
    return render(request, "changes/inbox.html", context)


@require_safe
def change_list(request: PageRequest) -> HttpResponse:
    filters = ChangeFilters(request)
    changes = filters.narrow(
        changes_for(request.actor), tenant="tenant__name", state="state", author="author_name"
    )
    context = {"page": page_of(request, changes), "filters": filters}
    return render(request, "changes/list.html", context)


@require_safe
def change_detail(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    return _change_page(request, change_id)


def _change_page(
    request: PageRequest, change_id: uuid.UUID, refusal: Refusal | None = None
) -> HttpResponse:
    actor = request.actor
    change = change_for(actor, change_id)
    approvals = list(change.approvals.select_related("approver"))
    approved = {approval.approver_id for approval in approvals}
    eligible = possible_approvers(change)
    remaining = [user for user in eligible if user.id not in approved]
    is_pending = change.state == Change.State.PENDING
    lapsed = [a for a in approvals if is_pending and a.approver not in eligible]
    deliveries = deliveries_for(actor, ended_too=True).filter(change_id=change.id)
    rollout = spreads_of_deliveries(deliveries, "cluster__name")
    is_author = change.author_id == actor.id
    context = {
        "change": change,
        "refusal": refusal,
        "approvals": [approval for approval in approvals if approval not in lapsed],
        "lapsed": lapsed,
        "remaining": remaining,
        "comments": change.comments.select_related("author"),
        "rollout": sorted(rollout.items()),
        "superseded": _superseded(change, rollout.values()),
        "is_author": is_author,
        "may_approve": any(user.id == actor.id for user in remaining),
        "may_reject": not is_author
        and change.tenant
        and actor.holds("approver", change.tenant.name),
        "may_comment": reviewing.may_comment(actor, change),
    }
    return render(request, "changes/detail.html", context, status=form_status(request, refusal))


def _superseded(change: Change, rollout: Iterable[Spread]) -> int:
    if change.state != Change.State.COMMITTED:
        return 0
    planned = sum(len(entry["clusters"]) for entry in change.plan["deliveries"])
    return max(planned - sum(spread.total for spread in rollout), 0)


def _act(
    request: PageRequest, change_id: uuid.UUID, action: Callable[[], object], done: str
) -> HttpResponse:
    try:
        action()
    except (Conflict, Malformed) as refusal:
        return _change_page(request, change_id, refusal)
    messages.success(request, done)
    return redirect("web:change", change_id)


@require_POST
def approve(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    action = partial(reviewing.approve, request.actor, change_id, request.POST.get("digest", ""))
    return _act(request, change_id, action, "Your approval is recorded.")


@require_POST
def reject(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    reason = request.POST.get("reason", "")
    action = partial(reviewing.reject, request.actor, change_id, reason=reason)
    return _act(request, change_id, action, "Rejected.")


@require_POST
def withdraw(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    action = partial(reviewing.withdraw, request.actor, change_id)
    return _act(request, change_id, action, "Withdrawn.")


@require_POST
def comment(request: PageRequest, change_id: uuid.UUID) -> HttpResponse:
    action = partial(reviewing.comment, request.actor, change_id, request.POST.get("text", ""))
    return _act(request, change_id, action, "Your comment is added.")
