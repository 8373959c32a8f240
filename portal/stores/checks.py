"""What stores add to the checks and warnings of a change."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import product

from portal.documents.fields import Ref
from portal.documents.places import Place
from portal.documents.platform import TenantSpec
from portal.documents.problems import Problem
from portal.mappings.models import Delivery
from portal.mappings.steps import Step
from portal.policy.estate import Estate
from portal.policy.grants import (
    credential_secrets,
    grants_in,
    identity_in,
    namespace_grants_at,
    namespace_patterns,
)
from portal.policy.identities import Identities, Use, store_of, uses_of
from portal.stores.models import STORE, ManagedStore
from portal.tenants.models import Tenant
from portal.texts import some_of


def taken_credential_names(estate: Estate, edited: Collection[Ref]) -> Iterator[Problem]:
    """A store must not take its credential from a Secret that a mapping writes."""
    for ref in sorted(ref for ref in edited if ref.kind == "Tenant"):
        if names := credential_secrets(estate.tenants[ref.name]):
            writers = Delivery.objects.wanted().filter(tenant__name=ref.name, secret_name__in=names)
            for mapping, name in writers.values_list("mapping__name", "secret_name").distinct():
                message = f"The mapping {mapping} writes the Secret {name}. Choose another name."
                yield Problem(str(ref), "spec.backends", "in-use", message)


def store_warnings(
    estate: Estate, edited: Collection[Ref], steps: Sequence[Step]
) -> Iterator[Problem]:
    if any(ref.kind in ("Tenant", "Backend") for ref in edited):
        former = _former_grants(estate, edited)
        backends = {ref.name for ref in edited if ref.kind == "Backend"}
        yield from _identity_warnings(estate, former, backends)
        yield from _outdated_policies(estate, former)
        yield from _stores_left_in_place(estate, former)
    yield from _prerequisites(estate, steps)


def _former_grants(estate: Estate, edited: Collection[Ref]) -> dict[str, TenantSpec]:
    """Return the tenants whose grants change, as they were.

    Only an admin changes grants. So an owner is never warned, which could name another tenant.
    """
    names = {ref.name for ref in edited if ref.kind == "Tenant"}.intersection(estate.tenants)
    stored = {row.name: row.parsed.spec for row in Tenant.objects.live().filter(name__in=names)}
    pairs = ((name, stored.get(name, TenantSpec()), estate.tenants[name]) for name in sorted(names))
    return {
        name: old
        for name, old, new in pairs
        if (old.backends, old.namespaces, old.generators)
        != (new.backends, new.namespaces, new.generators)
    }


def _identity_warnings(
    estate: Estate, tenants: Collection[str], backends: Collection[str]
) -> Iterator[Problem]:
    identities = Identities(estate)
    for tenant in sorted(estate.tenants):
        for use in uses_of(estate, tenant):
            if tenant in tenants or use.backend in backends:
                for code, message in identities.cautions(use):
                    yield Problem(f"Tenant {tenant}", "spec.backends", code, message)


def _outdated_policies(estate: Estate, former: dict[str, TenantSpec]) -> Iterator[Problem]:
    for tenant, old in former.items():
        new = estate.tenants[tenant]
        outdated = [
            backend
            for backend, environment in product(estate.backends, estate.environments)
            if any(route.managed for route in estate.routes(backend, environment))
            and identity_in(old, backend, environment)
            and _enforced(old, backend, environment) != _enforced(new, backend, environment)
        ]
        if outdated:
            message = (
                f"The tenant's policy in {some_of(outdated)} still enforces the former grants. "
                "Apply it again from the Policies tab, or delete it if no grant is left."
            )
            yield Problem(f"Tenant {tenant}", "spec.backends", "policy-outdated", message)


def _enforced(tenant: TenantSpec, backend: str, environment: str) -> object:
    """What a generated policy and role are made from."""
    grants = grants_in(tenant, backend, environment)
    return (
        {(prefix, grant.allow_find) for grant in grants for prefix in grant.prefixes},
        {key for grant in grants for key in grant.keys},
        identity_in(tenant, backend, environment),
        "ecr" in tenant.generators,
        set(namespace_patterns(tenant, environment)),
    )


def _stores_left_in_place(estate: Estate, tenants: Collection[str]) -> Iterator[Problem]:
    written = ManagedStore.objects.filter(tenant__name__in=tenants, kind=STORE).exclude(uid="")
    columns = (
        "tenant__name",
        "backend__name",
        "cluster__environment__name",
        "cluster__name",
        "namespace",
    )
    left = defaultdict(list)
    for name, backend, environment, cluster, namespace in written.values_list(*columns):
        tenant, known = estate.tenants[name], estate.clusters.get(cluster)
        place = Place(environment, cluster, namespace, known.metadata.labels if known else {})
        is_granted = namespace_grants_at(tenant, place, estate.reserved_namespaces)
        if not (is_granted and identity_in(tenant, backend, environment)):
            left[name].append(namespace)
    for name, namespaces in sorted(left.items()):
        message = (
            f"The stores in {some_of(namespaces)} keep the identity that they have, and can be "
            "read through until their deliveries have ended or the backend refuses that identity."
        )
        yield Problem(f"Tenant {name}", "spec.backends", "store-left-in-place", message)


def _prerequisites(estate: Estate, steps: Sequence[Step]) -> Iterator[Problem]:
    """Say what a namespace needs the first time that it gets a store."""
    first_steps = {
        (step.delivery.cluster_id, step.place.namespace, backend, step.delivery.tenant_id): step
        for step in steps
        if (document := step.subject.document) and step.action in ("create", "update")
        for backend in document.spec.backends
        if estate.route_at(backend, step.place).managed
    }
    if not first_steps:
        return
    clusters, _, backends, _ = map(set, zip(*first_steps, strict=True))
    written = ManagedStore.objects.filter(cluster_id__in=clusters, backend__name__in=backends)
    known = set(
        written.exclude(uid="").values_list("cluster_id", "namespace", "backend__name", "tenant_id")
    )
    lacking = defaultdict(list)
    for key, step in first_steps.items():
        ref, (_, namespace, backend, _) = step.subject.mapping.ref, key
        override = estate.backends[backend].override_for(step.place.labels)
        store = store_of(estate, Use(ref.tenant, backend, step.place.environment, override))
        if key not in known and store and (needed := store.prerequisite(namespace)):
            lacking[ref, needed["kind"], needed["metadata"]["name"]].append(namespace)
    for (ref, kind, name), namespaces in lacking.items():
        message = (
            f"The store in {some_of(namespaces)} needs the {kind} {name}, which the portal does "
            "not create. The tenant's Stores page has its manifest."
        )
        yield Problem(str(ref), "", "store-needs-object", message)
