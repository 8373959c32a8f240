"""The inventory as an actor may see it: a tenant's members see the namespaces granted today."""

from collections import defaultdict
from collections.abc import Container, Iterable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Case, F, Q, QuerySet, Value, When

from portal import clock
from portal.actors import Actor
from portal.changes.models import Change
from portal.changes.sharing import has_name
from portal.documents.places import FIND_SUFFIX
from portal.fleet.errors import explain_cluster_error
from portal.fleet.models import (
    Cluster,
    ClusterStatus,
    Watch,
    full_pass_interval,
    observation_deadline,
)
from portal.fleet.profiles import reserved_namespaces
from portal.fleet.queries import clusters_for
from portal.inventory.findings import Assessor, place_of
from portal.inventory.models import (
    PRESENT,
    Adoption,
    AdoptionItem,
    Survey,
    UnmanagedSecret,
    UnmanagedStore,
)
from portal.mappings.states import Cause, State
from portal.policy.grants import namespace_matches
from portal.providers import PROVIDERS
from portal.refusals import NotFound
from portal.tenants.models import NamespaceGrant
from portal.tenants.scoping import own_history

_Period = tuple[datetime, datetime | None]


def survey_interval() -> timedelta:
    return timedelta(seconds=2 * settings.SYNC_INTERVAL)


def _current_surveys() -> QuerySet[Survey]:
    deadline = clock.now() - max(3 * survey_interval(), timedelta(minutes=1))
    watched = Watch.objects.live().filter(cluster__status__known_since__gte=observation_deadline())
    is_recent = Q(observed_at__gte=deadline) | Q(
        cluster_id__in=watched.values("pk"), observed_at__gte=deadline - full_pass_interval()
    )
    surveys = Survey.objects.filter(is_recent, error="")
    surveys = surveys.exclude(clock.ahead("observed_at"))
    failing = ClusterStatus.objects.exclude(error="").values("cluster_id")
    return surveys.exclude(cluster_id__in=failing)


def _within(actor: Actor, rows: QuerySet[Any], tenant: str) -> QuerySet[Any]:
    if actor.reads_everything and not tenant:
        return rows
    tenants = [tenant] if tenant else list(actor.tenant_roles)
    grants = NamespaceGrant.objects.filter(
        tenant__name__in=filter(actor.sees, tenants), valid_from__gte=F("tenant__since")
    )
    by_terms = defaultdict(list)
    for grant in grants if rows.model is UnmanagedSecret else grants.filter(secrets=""):
        by_terms[grant.environment_id, grant.secrets, grant.cluster_labels].append(grant)
    known = list(rows.values_list("cluster__environment_id", "namespace").distinct())
    reserved, places = reserved_namespaces(), list[Q]()
    for (environment, secrets, labels), alike in by_terms.items():
        terms = _with_labels(environment, labels)
        terms &= has_name(("name", "secret_name"), secrets.split(",")) if secrets else Q()
        held = _periods((name for at, name in known if at == environment and name), alike, reserved)
        places += (Q(terms, _present_or_left_during(p), namespace__in=held[p]) for p in held)
    return rows.filter(Q(*places, _connector=Q.OR)) if places else rows.none()


def _with_labels(environment: UUID, labels: str) -> Q:
    if not labels:
        return Q(cluster__environment_id=environment)
    clusters = Cluster.objects.filter(environment_id=environment)
    return Q(
        cluster_id__in=[
            key
            for key, own in clusters.values_list("id", "document__metadata__labels")
            if set(map("=".join, (own or {}).items())).issuperset(labels.split(","))
        ]
    )


def _periods(
    namespaces: Iterable[str], grants: list[NamespaceGrant], reserved: Container[str]
) -> dict[frozenset[_Period], list[str]]:
    """Namespaces that were held over the same periods share one condition."""
    held = defaultdict(list)
    for name in namespaces:
        matching = [grant for grant in grants if namespace_matches(grant.pattern, name, reserved)]
        holders = {grant.tenant_id for grant in matching if grant.valid_to is None}
        if periods := {(g.valid_from, g.valid_to) for g in matching if g.tenant_id in holders}:
            held[frozenset(periods)].append(name)
    return held


def _present_or_left_during(periods: Iterable[_Period]) -> Q:
    """What left a namespace while another tenant held it, or none did, is not the holder's."""
    during = (
        Q(ended_at__gte=start) & (Q(ended_at__lt=end) if end else Q()) for start, end in periods
    )
    return Q(PRESENT, *during, _connector=Q.OR)


def _shown(rows: QuerySet[Any], **known_and_otherwise: tuple[str, str]) -> QuerySet[Any]:
    is_known = Q(cluster_id__in=_current_surveys().values("cluster_id")) | ~Q(ended_at=None)
    shown = {
        name: Case(When(is_known, then=F(column)), default=Value(str(otherwise)))
        for name, (column, otherwise) in known_and_otherwise.items()
    }
    related: QuerySet[Any] = rows.select_related("cluster__survey").annotate(**shown)
    return related.order_by("namespace", "name", "cluster__name", "id")


def secrets_for(actor: Actor, *, ended_too: bool = False, tenant: str = "") -> QuerySet[Any]:
    """Return unmanaged ExternalSecrets, with `shown_state` and `shown_cause`."""
    rows = UnmanagedSecret.objects.all() if ended_too else UnmanagedSecret.objects.present()
    return _shown(
        _within(actor, rows, tenant),
        shown_state=("state", State.UNREACHABLE),
        shown_cause=("cause", Cause.NOT_OBSERVED),
    )


def stores_for(actor: Actor, *, ended_too: bool = False, tenant: str = "") -> QuerySet[Any]:
    """Return unmanaged stores, with `shown_health`. Members see no ClusterSecretStore."""
    rows = UnmanagedStore.objects.all() if ended_too else UnmanagedStore.objects.present()
    return _shown(_within(actor, rows, tenant), shown_health=("health", "unknown"))


def secret_for(actor: Actor, secret_id: int) -> Any:
    if row := secrets_for(actor, ended_too=True).filter(id=secret_id).first():
        return row
    raise NotFound("unmanaged ExternalSecret")


def having_finding(rows: QuerySet[Any], code: str) -> list[Any]:
    assessor = Assessor()
    return [row for row in rows if any(f.code == code for f in assessor.findings(row))]


def secrets_reading(actor: Actor, backend: str, key: str) -> list[Any]:
    """Return the unmanaged ExternalSecrets that read a short key, or may find it."""
    assessor = Assessor()

    if backend not in assessor.estate.backends:
        return []
    provider = assessor.estate.backends[backend].provider
    grammar, route = PROVIDERS[provider], assessor.estate.route
    names = {grammar.identity(at.name).lower() for at in grammar.locations(key, "")}

    def reads(row: UnmanagedSecret) -> bool:
        likely = (
            r
            for r in row.references
            if r.get("find") or any(n in assessor.whole_key(row, r).lower() for n in names)
        )
        space = route(backend, place_of(row).environment).key_space
        return any(
            read == FIND_SUFFIX or grammar.fetches(read, key, space, space)
            for reference in likely
            if (read := assessor.keys(row, reference).get(backend))
        )

    return list(filter(reads, secrets_for(actor)))


def coverage_for(actor: Actor) -> list[dict[str, Any]]:
    """Say for each cluster when it was last surveyed, and what the inventory cannot know of it."""
    current = set(_current_surveys().values_list("cluster_id", flat=True))
    coverage = []
    for cluster in clusters_for(actor).filter(removed_at=None).select_related("survey"):
        survey = getattr(cluster, "survey", None) or Survey()
        if error := survey.error or cluster.status.error:
            gap = explain_cluster_error(error)
        elif cluster.id not in current:
            gap = "No worker has looked at it lately."
        elif survey.unreadable:
            gap = f"The portal cannot list every {' or '.join(survey.unreadable)} there."
        else:
            gap = ""
        coverage.append({"cluster": cluster.name, "observed_at": survey.observed_at, "gap": gap})
    return coverage


def adoptions_for(actor: Actor) -> QuerySet[Adoption]:
    adoptions = Adoption.objects.select_related("tenant", "author", "change")
    adoptions = own_history(actor, adoptions, "created_at")
    light = adoptions.defer("draft", "tenant__document", "change__documents", "change__plan")
    return light.order_by("-created_at")


def every_secret() -> QuerySet[UnmanagedSecret]:
    """For a platform admin. Rows of one cluster share its record."""
    rows = UnmanagedSecret.objects.present().filter(cluster__removed_at=None)
    return rows.prefetch_related("cluster").order_by("namespace", "name", "id")


def waiting_items(actor: Actor) -> QuerySet[AdoptionItem]:
    pending = adoptions_for(actor).filter(change__state=Change.State.PENDING).values("id")
    return AdoptionItem.objects.filter(state=AdoptionItem.State.PROPOSED, adoption__in=pending)


def mark_waiting(actor: Actor, rows: list[Any]) -> list[Any]:
    """Give each row the `waiting_change` that would adopt it once approved, or None."""
    items = waiting_items(actor).filter(subject__in=[row for row in rows if not row.ended_at])
    waiting = dict(items.values_list("subject_id", "adoption__change_id"))
    for row in rows:
        row.waiting_change = waiting.get(row.id)
    return rows


def adoption_for(actor: Actor, adoption_id: UUID) -> Adoption:
    adoptions = adoptions_for(actor).prefetch_related("items__subject__cluster")
    if adoption := adoptions.filter(id=adoption_id).first():
        return adoption
    raise NotFound("adoption")
