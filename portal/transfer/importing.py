"""Conversion for a tenant, with what the portal knows of its backend and grants."""

from portal.actors import Actor
from portal.audit import log
from portal.changes.estates import stored_estate
from portal.manifests.convert.batch import Conversion, Files, convert
from portal.manifests.convert.target import Target
from portal.manifests.estate import Estate
from portal.manifests.fields import Ref
from portal.manifests.mapping import MappingDocument
from portal.manifests.mapping_policy import mapping_problems
from portal.manifests.problems import Problem, did_you_mean
from portal.mappings.models import Mapping
from portal.records import batches
from portal.refusals import Invalid
from portal.tenants.access import tenant_named

_NOT_IN_MANIFESTS = ("destinations", "description", "restart_on_rotation")


def convert_for(actor: Actor, files: Files, target: Target) -> Conversion:
    """Convert, and propose nothing. Of the input, only counts are recorded."""
    with log.attempt(actor, "import.convert") as entry:
        entry.subject = Ref("Import", "files", tenant_named(actor, target.tenant).name)
        actor.require("editor", target.tenant)
        target.check()
        estate = stored_estate()
        _check_granted(estate, target)
        target = target.on(estate.route(target.backend, target.environment))
        conversion = convert(files, target, lambda m: mapping_problems(estate, m, None, ""))
        _meet_stored_mappings(conversion, target.tenant)
        entry.detail = {"converted": conversion.converted, "refused": conversion.refused}
        log.record(actor, entry)
        return conversion


def _check_granted(estate: Estate, target: Target) -> None:
    tenant = estate.tenants[target.tenant]
    for field, name, granted in (
        ("backend", target.backend, {grant.name for grant in tenant.backends}),
        ("environment", target.environment, {grant.environment for grant in tenant.namespaces}),
    ):
        if name not in granted:
            message = f"The tenant has no grant on {name}.{did_you_mean(name, granted)}"
            raise Invalid(problems=[Problem("", field, f"{field}-not-granted", message)])


def _meet_stored_mappings(conversion: Conversion, tenant: str) -> None:
    """Importing prod after dev must add to a mapping, and not end its deliveries to dev."""
    mappings = Mapping.objects.live().filter(tenant__name=tenant)
    stored: dict[str, MappingDocument] = {
        mapping.name: mapping.parsed
        for names in batches([document.metadata.name for document in conversion.documents])
        for mapping in mappings.filter(name__in=names)
    }
    for index, document in enumerate(conversion.documents):
        if not (before := stored.get(document.metadata.name)):
            continue
        places = before.spec.destinations
        kept = {name: getattr(before.spec, name) for name in _NOT_IN_MANIFESTS}
        if document.spec.model_copy(update=kept) == before.spec:
            added = [place for place in document.spec.destinations if place not in places]
            spec = before.spec.model_copy(update={"destinations": places + added})
            conversion.documents[index] = before.model_copy(update={"spec": spec})
            code, message = "extends-mapping", "This exists already, and keeps its destinations."
        else:
            code = "replaces-mapping"
            message = "This would replace the stored mapping of that name, destinations included."
        conversion.notes.insert(0, Problem(str(document.ref), "", code, message))
