"""What is well formed in a mapping, and cannot do what it says.

A new proposal is refused for these. A mapping that is stored, or waits for approval, may be older
than the rule: it is flagged, and delivered as it is. So they are no part of parsing.
"""

from collections.abc import Iterator, Mapping

from portal.documents.canonical import Json
from portal.documents.mapping import MappingDocument, MappingSpec
from portal.documents.problems import Finding, Problem, Violation, first_problems
from portal.policy import regexps
from portal.policy.secret_keys import fetched_keys, missing_for_type
from portal.providers import PROVIDERS
from portal.providers.base import Provider, ProviderName


def mistakes_in(document: MappingDocument, provider: ProviderName | None) -> list[Problem]:
    """Without a provider, find only what is a mistake on every backend."""
    return mistakes_through(document, dict.fromkeys(document.spec.backends[:1], provider))


def mistakes_through(
    document: MappingDocument, providers: Mapping[str, ProviderName | None]
) -> list[Problem]:
    """`providers` are those of the backends, by name."""
    findings = _findings(document.spec, providers)
    return first_problems(Problem(str(document.ref), *finding) for finding in findings)


def _findings(spec: MappingSpec, providers: Mapping[str, ProviderName | None]) -> Iterator[Finding]:
    for field, entry in spec.fetching():
        if provider := providers.get(spec.backend_of(entry)):
            yield from _ignored(PROVIDERS[provider], field, entry.normalised())
    yield from _regexps(spec)
    if message := missing_for_type(spec, fetched_keys(spec, {})):
        yield "spec.target.template.type", "type-needs-keys", message


def _ignored(provider: Provider, field: str, entry: Json) -> Iterator[Finding]:
    if provider.ignores_find_path(entry):
        how = "ignores" if provider.title else "may ignore"
        yield (
            f"{field}.find.path",
            "find-ignores-path",
            f"For this backend ESO {how} the path of a find, and copies every key of the store "
            "that matches, revoked ones included. Name each key instead.",
        )
    elif provider.ignores_find_tags(entry):
        yield (
            f"{field}.find.tags",
            "find-ignores-tags",
            "For this backend ESO ignores the tags of a find that has a name, and copies every "
            "key whose name matches. Keep only one of the two.",
        )
    if not provider.whole_value_warning and provider.ignores_property(entry):
        yield (
            f"{field}.{'extract' if 'extract' in entry else 'remoteRef'}.property",
            "property-ignored",
            "For this type of secret ESO ignores the property, and delivers the whole secret. "
            "Remove it, and pick the part that you need in a template.",
        )
    # Under extract, adding the metadata to the values is what the field is documented to do.
    if "remoteRef" in entry and provider.ignores_metadata_policy(entry):
        yield (
            f"{field}.remoteRef.metadataPolicy",
            "metadata-policy-ignored",
            "For this backend ESO ignores metadataPolicy under data, and delivers the secret's "
            "value. Remove it. Under dataFrom.extract it adds the metadata to the values.",
        )


def _regexps(spec: MappingSpec) -> Iterator[Finding]:
    for field, find in spec.finds():
        try:
            regexps.check_regexp(find.name.regexp if find.name else "")
        except Violation as violation:
            yield f"{field}.name.regexp", violation.code, violation.message
    for field, rewrite in spec.rewrites():
        part = "source"
        try:
            regexps.check_regexp(rewrite.source)
            part = "target"
            regexps.check_replacement(rewrite.source, rewrite.target)
        except Violation as violation:
            yield f"{field}.{part}", violation.code, violation.message
