"""Conversion for a tenant, with what the portal knows of its backend and grants."""

from dataclasses import replace

from portal.actors import Actor
from portal.audit import log
from portal.changes.estates import stored_estate
from portal.convert.batch import Conversion, Files, convert
from portal.convert.target import Target
from portal.documents.fields import Ref
from portal.documents.mapping import MappingDocument
from portal.documents.places import Place
from portal.documents.problems import Problem, did_you_mean
from portal.policy.estate import Estate
from portal.policy.mappings import mapping_problems
from portal.refusals import Invalid
from portal.tenants.access import tenant_named
from portal.transfer.live_objects import LiveObjects
from portal.transfer.merging import Merger


def convert_for(actor: Actor, files: Files, target: Target) -> Conversion:
    """Convert, and propose nothing. Of the input, only counts are recorded."""
    with log.attempt(actor, "import.convert") as entry:
        entry.subject = Ref("Import", "files", tenant_named(actor, target.tenant).name)
        actor.require("editor", target.tenant)
        target.check()
        estate = stored_estate()
        _check_granted(estate, target)
        target = _with_backends(estate, target)
        conversion = _convert(actor, estate, list(files), target)
        entry.detail = {"converted": conversion.converted, "refused": conversion.refused}
        log.record_reading(actor, entry)
        return conversion


def _with_backends(estate: Estate, target: Target) -> Target:
    names = sorted({grant.name for grant in estate.tenants[target.tenant].backends})
    cluster = estate.clusters.get(target.cluster or "")
    place = Place(target.environment, "", "", cluster.metadata.labels if cluster else {})
    routes = {name: estate.route_at(name, place) for name in names}
    by_name = {name: replace(target, backend=name).on(route) for name, route in routes.items()}
    by_store = {f"{r.store.kind}/{r.store.name}": by_name[name] for name, r in routes.items()}
    return replace(by_name[target.backend], other_backends=by_name | by_store)


def _convert(actor: Actor, estate: Estate, files: Files, target: Target) -> Conversion:
    live = LiveObjects(actor, estate, target.tenant)
    conflicts: dict[tuple[str, str], str] = {}

    def policy(document: MappingDocument) -> list[Problem]:
        problems = mapping_problems(estate, document, None, "")
        return problems or live.problems(document) or _held(document, conflicts)

    # A conflict shows only among whole mappings. The next round refuses the objects behind it.
    while True:
        conversion = convert(files, target, policy)
        merger = Merger(estate, target.tenant, conversion.documents)
        if not merger.conflicts:
            break
        conflicts |= merger.conflicts
    conversion.documents = list(merger.documents.values())
    conversion.notes[:0] = merger.notes
    conversion.adoptable = sorted(live.met)
    return conversion


def _held(document: MappingDocument, conflicts: dict[tuple[str, str], str]) -> list[Problem]:
    for destination in document.spec.destinations:
        if holder := conflicts.get((document.external_secret_name, destination.selector)):
            message = (
                f"The mapping {holder} delivers this name to {destination.selector} with other "
                "content, and to other places too. Edit that mapping, or drop this destination "
                "from it and import again."
            )
            return [Problem(str(document.ref), "metadata.name", "name-taken", message)]
    return []


def _check_granted(estate: Estate, target: Target) -> None:
    tenant = estate.tenants[target.tenant]
    for field, name, granted in (
        ("backend", target.backend, {grant.name for grant in tenant.backends}),
        ("environment", target.environment, {grant.environment for grant in tenant.namespaces}),
    ):
        if name not in granted:
            message = f"The tenant has no grant on {name}.{did_you_mean(name, granted)}"
            raise Invalid(problems=[Problem("", field, f"{field}-not-granted", message)])
