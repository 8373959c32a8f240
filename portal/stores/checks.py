"""What stores add to the checks and warnings of a change."""

from collections.abc import Collection, Iterator, Sequence

from portal.manifests.estate import Estate
from portal.manifests.fields import Ref
from portal.manifests.grants import credential_secrets
from portal.manifests.problems import Problem
from portal.manifests.store_cautions import Identities, Use, store_of, uses_of
from portal.mappings.models import Delivery
from portal.mappings.steps import Step
from portal.stores.models import ManagedStore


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
    yield from _identity_warnings(estate, set(edited))
    yield from _prerequisites(estate, steps)


def _identity_warnings(estate: Estate, edited: set[Ref]) -> Iterator[Problem]:
    if not any(ref.kind in ("Tenant", "Backend") for ref in edited):
        return
    identities = Identities(estate)
    for tenant in sorted(estate.tenants):
        for use in uses_of(estate, tenant):
            if {Ref("Tenant", tenant), Ref("Backend", use.backend)} & edited:
                for code, message in identities.cautions(use):
                    yield Problem(f"Tenant {tenant}", "spec.backends", code, message)


def _prerequisites(estate: Estate, steps: Sequence[Step]) -> Iterator[Problem]:
    """Say what a namespace needs the first time that it gets a store."""
    first_steps = {
        (step.delivery.cluster_id, step.place.namespace, document.spec.backend): step
        for step in steps
        if (document := step.subject.document)
        and step.action in ("create", "update")
        and estate.backends[document.spec.backend].is_managed_in(step.place.environment)
    }
    if not first_steps:
        return
    written = ManagedStore.objects.filter(backend__name__in={key[2] for key in first_steps})
    known = set(written.exclude(uid="").values_list("cluster_id", "namespace", "backend__name"))
    for key, step in first_steps.items():
        ref, (_, namespace, backend) = step.subject.mapping.ref, key
        store = store_of(estate, Use(ref.tenant, backend, step.place.environment))
        if key not in known and store and (needed := store.prerequisite(namespace)):
            kind, name = needed["kind"], needed["metadata"]["name"]
            message = (
                f"The store in {namespace} needs the {kind} {name}, which the portal does not "
                "create. The tenant's Stores page has its manifest."
            )
            yield Problem(str(ref), "", "store-needs-object", message)
