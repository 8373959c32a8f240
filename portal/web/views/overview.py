"""The first page: what needs the reader, and how the fleet is."""

from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.actors import Actor
from portal.changes.queries import changes_for, changes_to_edit, changes_to_review, with_requests
from portal.documents.kinds import KINDS
from portal.mappings.models import Transition
from portal.mappings.queries import held_objects_for, troubles_for
from portal.mappings.states import State
from portal.rollouts.models import Rollout
from portal.rollouts.queries import next_freezes, rollouts_for
from portal.web.links import new_route
from portal.web.requests import PageRequest
from portal.web.spreads import Spread
from portal.web.views.fleet import fleet_health

_SHOWN = 8
_RECENT_CHANGES = 4  # More would push the fleet's health off the first screen.
_FIRST_STEPS = {
    "Environment": ("Add an environment", "Such as dev or prod. It sets the approvals needed."),
    "Cluster": ("Register a cluster", "One that runs the External Secrets Operator."),
    "Backend": ("Add a backend", "A secret manager, and the store that reaches it."),
    "Tenant": ("Add a tenant", "A team with its grants. Make yourself an editor to go on."),
    "Mapping": ("Propose a mapping", "From a backend key to a Secret in a namespace."),
}


@dataclass(frozen=True, slots=True)
class Step:
    title: str
    advice: str
    route: str
    done: bool


@require_safe
def overview(request: PageRequest) -> HttpResponse:
    actor = request.actor
    environments = fleet_health(actor)
    troubles = troubles_for(actor, limit=_SHOWN + 1)
    freezes = next_freezes(actor)
    context = {
        "checklist": _checklist(actor),
        "sent_back": with_requests(changes_to_edit(actor))[:_SHOWN],
        "reviews": changes_to_review(actor)[:_SHOWN],
        "halted": rollouts_for(actor).filter(state=Rollout.State.HALTED)[:_SHOWN],
        "freezes": [f for n, f in enumerate(freezes) if f.is_in_force or n == 0],
        "troubles": troubles[:_SHOWN],
        "more_troubles": len(troubles) > _SHOWN,
        "held": held_objects_for(actor).filter(removal=None).count(),
        "environments": environments,
        "spread": sum((environment.spread for environment in environments), Spread()),
        "changes": changes_for(actor)[:_RECENT_CHANGES],
    }
    return render(request, "overview.html", context)


def _checklist(actor: Actor) -> list[Step]:
    # History, so that an incident does not turn an installation into a new one.
    if not actor.is_platform_admin or Transition.objects.filter(state=State.SYNCED).exists():
        return []
    steps = [
        Step(title, advice, new_route(kind), KINDS[kind].records_for(actor).exists())
        for kind, (title, advice) in _FIRST_STEPS.items()
    ]
    advice = "A worker writes the ExternalSecret, and the operator writes the Secret."
    return [*steps, Step("See it synced", advice, "web:deliveries", done=False)]
