"""Which generators a tenant may have, and under whose identity a token is made."""

from portal.documents.canonical import Json
from portal.documents.generators import generator_object
from portal.documents.mapping import DataFromEntry, MappingDocument
from portal.documents.places import Place
from portal.documents.problems import Violation
from portal.policy.estate import Estate
from portal.policy.grants import identity_in
from portal.providers import PROVIDERS
from portal.texts import some_of


def generator_for(
    estate: Estate, document: MappingDocument, entry: DataFromEntry, place: Place
) -> Json:
    """Return the object's kind, name and spec, or raise a Violation if it is not granted."""
    assert entry.generate is not None  # noqa: S101
    tenant, generator = document.metadata.tenant, entry.generate.generator
    if generator.name not in estate.tenants[tenant].generators:
        message = f"The tenant has no grant for the generator {generator.name}."
        raise Violation("generator-not-granted", f"{message} Ask a platform admin for one.")
    spec = entry.generate.settings
    if entry.generate.ecr:
        backend = _issuing_backend(estate, document, entry, place.environment)
        route = estate.route_at(backend, place)
        identity = identity_in(estate.tenants[tenant], backend, place.environment)
        assert identity is not None  # noqa: S101
        spec = PROVIDERS[route.provider].registry_token(route, identity, spec)
    return generator_object(tenant, generator.kind, spec)


def _issuing_backend(
    estate: Estate, document: MappingDocument, entry: DataFromEntry, environment: str
) -> str:
    tenant = estate.tenants[document.metadata.tenant]
    able = {
        grant.name
        for grant in tenant.backends
        if grant.identity
        and grant.applies_in(environment)
        and PROVIDERS[estate.backends[grant.name].provider].has_registry
    }
    if entry.backend or document.spec.backend in able:
        able &= {entry.backend or document.spec.backend}
    if len(able) > 1:
        message = f"The tenant has identities on {some_of(able)}. Name one as this entry's backend."
        raise Violation("required", message)
    if not able:
        raise Violation(
            "no-identity",
            "An ECR token is made under the tenant's own identity, and it has none on "
            f"{entry.backend or 'an AWS backend'} in {environment}. Ask a platform admin.",
        )
    return able.pop()
