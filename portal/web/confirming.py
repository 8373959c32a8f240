"""Shows the plan of a consequential change, and submits only the plan that was shown."""

from collections.abc import Callable
from dataclasses import dataclass

from django.contrib import messages
from django.core import signing
from django.http import HttpResponse
from django.shortcuts import redirect, render

from portal.actors import Actor
from portal.changes import proposing
from portal.changes.committing import only_if
from portal.changes.deciding import PLAN_CHANGED
from portal.changes.edits import REMOVE, Proposal
from portal.changes.models import Change
from portal.changes.secret_choices import HOLD, Submit, choices_for, is_of_platform
from portal.changes.versions import Difference
from portal.documents.canonical import Json, digest_of
from portal.documents.problems import Problem
from portal.refusals import Conflict, Invalid, Malformed, Refusal
from portal.tenants.access import with_current_roles
from portal.web.requests import PageRequest, form_status


def submitter(actor: Actor, build: Callable[[str], Proposal]) -> Submit:
    """`build` makes the proposal for one choice of what happens to the Secrets."""

    def submit(*, secret: str, reason: str = "", ticket: str = "", dry_run: bool = False) -> Change:
        return proposing.propose(
            actor, lambda: build(secret), reason=reason, ticket=ticket, dry_run=dry_run
        )

    return submit


_REACH_LATER = ("follows-namespaces", "shared-namespace")


@dataclass(frozen=True, slots=True)
class Confirmation:
    change: Change
    choices: list[str]  # What may happen to the Secrets, the safest first.
    secret: str
    confirmed: str = ""  # The `shown` of the plan under which Confirm has just been pressed.

    @property
    def fingerprint(self) -> str:
        """Unlike the digest, this covers the deliveries reached, and no random credential id."""
        return digest_of([_version(self.change), self.change.plan, self.secret])

    @property
    def shown(self) -> str:
        """A plan that is not stored travels in its form, to say what differs if it moves."""
        return signing.dumps(_version(self.change), salt=__name__, compress=True)

    @property
    def difference(self) -> Difference | None:
        try:
            before = signing.loads(self.confirmed, salt=__name__)
        except signing.BadSignature:
            return None
        now = _version(self.change)
        return Difference(before, now) if before != now else None

    @property
    def is_consequential(self) -> bool:
        """A mapping's editor has watched its preview, so only its removals need a second look."""
        has_reach = self.change.plan["deliveries"] or any(
            warning["code"] in _REACH_LATER for warning in self.change.warnings
        )
        return bool(self.choices or (is_of_platform(self.change) and has_reach))

    def was_given(self, request: PageRequest) -> bool:
        pressed = request.method == "POST" and request.POST.get("action") == "save"
        return pressed and request.POST.get("planned") == self.fingerprint


def _version(change: Change) -> Json:
    """The reason and the ticket are typed under the plan, and so are no part of it."""
    return change.version | {"reason": "", "ticket": ""}


def _confirmed(request: PageRequest) -> str:
    return request.POST.get("shown", "") if request.POST.get("action") == "save" else ""


def plan(request: PageRequest, submit: Submit) -> Confirmation:
    """Make a dry run with the choice in the request, or else with the safest one."""
    widest = submit(secret=REMOVE, dry_run=True)
    choices = choices_for(widest, submit)
    secret = request.POST.get("secret", HOLD)
    if secret not in choices:
        secret = choices[0] if choices else HOLD
    change = widest if secret == REMOVE else submit(secret=secret, dry_run=True)
    return Confirmation(change, choices, secret, _confirmed(request))


def plan_without_choice(request: PageRequest, submit: Submit) -> Confirmation:
    """For an act that settles by itself what happens to the Secrets."""
    return Confirmation(submit(secret=HOLD, dry_run=True), [], HOLD, _confirmed(request))


def carry_out(
    request: PageRequest, submit: Submit, confirmation: Confirmation, next_url: str
) -> HttpResponse:
    """Submit, and go to `next_url`; or to the change, if it waits or there is no such address."""
    reason, ticket = request.POST.get("reason", ""), request.POST.get("ticket", "")

    def is_as_shown(change: Change) -> None:
        # Another commit can come between the dry run and the lock.
        if _version(change) != _version(confirmation.change):
            raise Conflict(PLAN_CHANGED, code="plan-changed")

    with only_if(is_as_shown):
        change = submit(secret=confirmation.secret, reason=reason, ticket=ticket)
    if change.state == Change.State.PENDING:
        messages.success(request, "Proposed. Nothing changes until it is approved.")
        return redirect("web:change", change.id)
    if change.state == Change.State.UNCHANGED:
        messages.info(request, "Nothing was different, so no change was made.")
    else:
        messages.success(request, f"Committed: {change.summary}.")
    if change.tenant and not with_current_roles(request.actor).sees(change.tenant.name):
        return redirect("web:overview")  # An owner has left the tenant.
    return redirect(next_url) if next_url else redirect("web:change", change.id)


def confirmation_page(
    request: PageRequest,
    submit: Submit,
    *,
    title: str,
    verb: str,
    back: str,
    next_url: str = "",
    make_plan: Callable[[PageRequest, Submit], Confirmation] = plan,
    template: str = "changes/confirm.html",
    **more: object,
) -> HttpResponse:
    """Another `template` extends the usual one, and gets `more` as its context."""
    confirmation = refusal = None
    try:
        confirmation = make_plan(request, submit)
        if confirmation.was_given(request):
            return carry_out(request, submit, confirmation, next_url)
    except (Conflict, Invalid, Malformed) as obstacle:
        refusal = obstacle
    if refusal and confirmation and refusal.code == "plan-changed":
        confirmation = make_plan(request, submit)
    context = more | {"title": title, "verb": verb, "back": back}
    return render(
        request,
        template,
        context | {"confirmation": confirmation, "refusal": refusal},
        status=form_status(request, refusal),
    )


def problems_of(refusal: Refusal, *, is_new: bool) -> list[Problem]:
    """What a form shows of a refusal. A new document's base has moved if its name is in use."""
    if refusal.code == "base-moved" and is_new:
        return [Problem("", "metadata.name", "name-taken", "This name is taken. Use another.")]
    return refusal.problems or [Problem("", "", refusal.code, refusal.message)]
