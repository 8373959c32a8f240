"""Rules that one document must keep on its own, beyond the types of its fields."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator

from portal.documents.mapping import MappingDocument, MappingSpec
from portal.documents.platform import AdministrationDocument, BackendDocument, TenantDocument
from portal.documents.platform.members import member_findings
from portal.documents.problems import Finding, Problem, Violation, first_problems
from portal.policy.templates import TemplateChecker
from portal.providers import PROVIDERS

_PROTECTED_SECRETS = ("sh.helm.release.", "bootstrap-token-", "default-token-")
_RESERVED_METADATA = re.compile(
    r"(?!app\.kubernetes\.io/)(?:.*\.)?(?:kubernetes\.io|k8s\.io|secret-portal)/"
    r"|.*external-secrets\.io/"
)
_REPLICATOR_METADATA = re.compile(
    r"(?:.*\.)?(?:mittwald\.de|emberstack\.com|kubed\.appscode\.com|generate\.kyverno\.io)/"
    r"|propagate\.hnc\.x-k8s\.io/"
)
_MAX_REWRITE_GROWTH = 100_000


def document_problems(document: object) -> list[Problem]:
    match document:
        case MappingDocument():
            findings = _mapping(document)
        case BackendDocument():
            findings = _backend(document)
        case TenantDocument():
            findings = _tenant(document)
        case AdministrationDocument():
            findings = member_findings(document.spec.members, document.spec.groups)
        case _:
            return []
    return first_problems(Problem(str(document.ref), *finding) for finding in findings)


def _repeats(values: Iterable[Hashable]) -> Iterator[int]:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            yield index
        seen.add(value)


def _backend(document: BackendDocument) -> Iterator[Finding]:
    spec = document.spec
    own = PROVIDERS[spec.provider]
    if own.missing_block and own.block not in spec.blocks:
        yield f"spec.{own.block}", "required", own.missing_block
    given = {name for part in (spec, *spec.environments.values()) for name in part.blocks}
    if own.block in given and own.owns_block and not own.missing_block:
        for name in sorted(given - {own.block}):  # It would pass for the backend's address.
            yield (
                f"spec.{name}",
                "not-applicable",
                f"Remove this block: the {own.block} one counts.",
            )
    for owner in PROVIDERS.values():
        if owner.owns_block and owner.block in given and owner is not own:
            message = f"Remove the {owner.block} block, or set provider: {owner.name}."
            yield f"spec.{owner.block}", "not-applicable", message


def _tenant(document: TenantDocument) -> Iterator[Finding]:
    if "--" in document.metadata.name:
        yield "metadata.name", "invalid-value", "Use single dashes: '--' ends a key prefix."
    yield from member_findings(document.spec.members)
    for index, grant in enumerate(document.spec.backends):
        if not grant.prefixes and not grant.keys:
            yield f"spec.backends[{index}].prefixes", "required", "Grant a prefix or a key."


def _mapping(document: MappingDocument) -> Iterator[Finding]:
    if document.secret_name.startswith(_PROTECTED_SECRETS):
        yield (
            "spec.target.name",
            "protected-name",
            "Kubernetes or Helm keeps Secrets under such names. Choose another.",
        )
    yield from _sources(document.spec)
    yield from _policies(document.spec)
    yield from _secret_metadata(document.spec)
    yield from _templates(document.spec)


def _sources(spec: MappingSpec) -> Iterator[Finding]:
    if not spec.data and not spec.data_from:
        yield "spec.data", "required", "Name at least one key, under data or dataFrom."
    for index in _repeats(entry.secret_key for entry in spec.data):
        yield f"spec.data[{index}].secretKey", "duplicate", "An earlier entry sets this key."
    for index, source in enumerate(spec.data_from):
        field = f"spec.dataFrom[{index}]"
        if bool(source.extract) == bool(source.find):
            yield field, "invalid-value", "Set exactly one of extract and find."
        if source.find and not source.find.name and not source.find.tags:
            yield f"{field}.find", "required", "Set name.regexp or tags."
        if math.prod(len(r.regexp.target) + 1 for r in source.rewrite) > _MAX_REWRITE_GROWTH:
            yield f"{field}.rewrite", "too-large", "Use fewer rewrites, or shorter targets."


def _policies(spec: MappingSpec) -> Iterator[Finding]:
    creation, deletion = spec.target.creation_policy, spec.target.deletion_policy
    if (deletion == "Delete" and not spec.target.owns_secret) or (
        deletion == "Merge" and creation == "None"
    ):
        yield (
            "spec.target.deletionPolicy",
            "invalid-value",
            f"ESO cannot honour deletionPolicy {deletion} with creationPolicy {creation}. "
            "Use Retain, or creationPolicy Owner.",
        )


def _secret_metadata(spec: MappingSpec) -> Iterator[Finding]:
    metadata = spec.target.template.metadata
    for section, entries in (("labels", metadata.labels), ("annotations", metadata.annotations)):
        for key, value in entries.items():
            field = f"spec.target.template.metadata.{section}.{key}"
            if _RESERVED_METADATA.match(key):
                yield field, "reserved-metadata", "This prefix is reserved. Choose another."
            elif _REPLICATOR_METADATA.match(key):
                yield (
                    field,
                    "reserved-metadata",
                    "This makes a replicator copy the Secret. Add a destination instead.",
                )
            elif "{{" in value:
                yield field, "template-in-metadata", "Use plain text: metadata is not secret."


def _templates(spec: MappingSpec) -> Iterator[Finding]:
    checker = TemplateChecker(None if spec.data_from else {e.secret_key for e in spec.data})
    for key, template in spec.target.template.data.items():
        try:
            checker.check(template)
        except Violation as violation:
            yield f"spec.target.template.data.{key}", violation.code, violation.message
