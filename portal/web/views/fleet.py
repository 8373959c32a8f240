"""Environments, clusters and backends."""

from dataclasses import dataclass, field

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.actors import Actor
from portal.changes.queries import record_for
from portal.documents.fields import Ref
from portal.fleet.errors import explain_cluster_error
from portal.fleet.models import Cluster, Environment
from portal.fleet.queries import backends_for, clusters_for, environments_for, visible_document
from portal.mappings.queries import held_objects_for, tallies_for
from portal.policy.requirements import Requirement
from portal.records import Record
from portal.rollouts.queries import next_freezes
from portal.web.removed import or_removed
from portal.web.requests import PageRequest
from portal.web.spreads import Spread, spreads_of_tallies


@dataclass
class EnvironmentHealth:
    environment: Environment
    clusters: list[tuple[Cluster, Spread]] = field(default_factory=list)

    @property
    def spread(self) -> Spread:
        return sum((spread for _, spread in self.clusters), Spread())


def fleet_health(actor: Actor) -> list[EnvironmentHealth]:
    spreads = spreads_of_tallies(tallies_for(actor), "cluster_id")
    by_id = {row.id: EnvironmentHealth(row) for row in environments_for(actor)}
    for cluster in clusters_for(actor).defer("status__stores"):
        # A draining cluster can outlive its environment.
        health = by_id.setdefault(cluster.environment_id, EnvironmentHealth(cluster.environment))
        health.clusters.append((cluster, spreads[cluster.id]))
    return list(by_id.values())


def _document_context(actor: Actor, record: Record) -> dict[str, object]:
    document = visible_document(actor, record)
    return {"record": record, "document": document, "spec": document["spec"]}


@require_safe
def environment_list(request: PageRequest) -> HttpResponse:
    rows = [health for health in fleet_health(request.actor) if not health.environment.removed_at]
    return render(request, "fleet/environments.html", {"kind": "Environment", "rows": rows})


@require_safe
@or_removed("Environment")
def environment_detail(request: PageRequest, name: str) -> HttpResponse:
    environment = record_for(request.actor, Ref("Environment", name))
    health = [h for h in fleet_health(request.actor) if h.environment == environment]
    context = _document_context(request.actor, environment) | {"environments": health}
    context["rule"] = Requirement.of_rule(environment.parsed.spec)
    context["freezes"] = [f for f in next_freezes(request.actor) if f.environment == name]
    return render(request, "fleet/environment.html", context)


@require_safe
def cluster_list(request: PageRequest) -> HttpResponse:
    environments = [health for health in fleet_health(request.actor) if health.clusters]
    return render(request, "fleet/clusters.html", {"kind": "Cluster", "rows": environments})


@require_safe
@or_removed("Cluster")
def cluster_detail(request: PageRequest, name: str) -> HttpResponse:
    actor = request.actor
    cluster = record_for(actor, Ref("Cluster", name))
    tallies = tallies_for(actor).filter(cluster=cluster)
    context = _document_context(actor, cluster) | {
        "error": explain_cluster_error(cluster.status.error),
        "spread": spreads_of_tallies(tallies, "cluster_id")[cluster.id],
        "stores": cluster.status.stores if actor.reads_everything else None,
        "held": held_objects_for(actor).filter(cluster=cluster).count(),
    }
    return render(request, "fleet/cluster.html", context)


@require_safe
def backend_list(request: PageRequest) -> HttpResponse:
    backends = [_document_context(request.actor, row) for row in backends_for(request.actor)]
    return render(request, "fleet/backends.html", {"kind": "Backend", "rows": backends})


@require_safe
@or_removed("Backend")
def backend_detail(request: PageRequest, name: str) -> HttpResponse:
    backend = record_for(request.actor, Ref("Backend", name))
    context = _document_context(request.actor, backend)
    if request.actor.reads_everything:
        context["connection"] = backend.parsed.spec.connection
    context["minimum_interval"] = backend.parsed.spec.min_refresh_interval
    return render(request, "fleet/backend.html", context)
