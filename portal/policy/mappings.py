"""What the estate allows a mapping to be, and what its approver should be told."""

from collections import defaultdict
from collections.abc import Iterator

from portal.documents.canonical import Json
from portal.documents.durations import seconds
from portal.documents.mapping import Destination, MappingDocument, MappingSpec
from portal.documents.places import FIND_SUFFIX, Place
from portal.documents.problems import MAX_PROBLEMS, Finding, Problem, Violation, did_you_mean
from portal.documents.specs import (
    DEFAULT_INTERVAL,
    entries_of,
    is_periodic,
    refresh_seconds,
    syncs_only_once,
)
from portal.policy.estate import Estate
from portal.policy.grants import grant_problems, variables_in
from portal.policy.mistakes import mistakes_in
from portal.policy.pasted import pasted_credentials
from portal.policy.revocations import revoked_among
from portal.policy.unexpanded import unexpanded_variables
from portal.providers import PROVIDERS

# Stands for ${cluster} where a destination matches no cluster yet.
_FUTURE_CLUSTER = "any-cluster"
_MONTH = 30 * 24 * 3600


def mapping_problems(
    estate: Estate,
    document: MappingDocument,
    before: MappingDocument | None,
    secret: str,
    *,
    has_waited: bool = False,
) -> list[Problem]:
    if before and _only_narrows(before, document):
        return []  # A removal needs no grant.
    findings = list(_references(estate, document))
    problems: list[Problem] = []
    if not findings:
        findings += _backend_rules(estate, document)
        problems += _grant_problems(estate, document)
        if not (problems or has_waited):
            problems += mistakes_in(document, estate.backends[document.spec.backend].provider)
    findings += pasted_credentials(before, document)
    if before:
        findings += _edit_rules(before, document, secret)
    return problems + [Problem(str(document.ref), *finding) for finding in findings]


def _only_narrows(before: MappingDocument, after: MappingDocument) -> bool:
    """Tell whether an edit does nothing but drop destinations or add labels to them."""
    if after.spec.model_copy(update={"destinations": before.spec.destinations}) != before.spec:
        return False
    labels = defaultdict(list)
    for old in before.spec.destinations:
        labels[old.environment, old.namespace, old.cluster].append(old.cluster_labels.items())
    return all(
        any(
            required <= new.cluster_labels.items()
            for required in labels[new.environment, new.namespace, new.cluster]
        )
        for new in after.spec.destinations
    )


def _references(estate: Estate, document: MappingDocument) -> Iterator[Finding]:
    granted = {grant.name for grant in estate.tenants[document.metadata.tenant].backends}
    if (backend := document.spec.backend) not in granted:
        advice = did_you_mean(backend, granted) or " Ask a platform admin for one."
        yield (
            "spec.backend",
            "backend-not-granted",
            f"The tenant has no grant on {backend}.{advice}",
        )
    for index, destination in enumerate(document.spec.destinations):
        field, environment = f"spec.destinations[{index}]", destination.environment
        cluster = estate.clusters.get(destination.cluster or "")
        if environment not in estate.approvals:
            advice = did_you_mean(environment, estate.approvals)
            message = f"There is no environment {environment}.{advice}"
            yield f"{field}.environment", "unknown-environment", message
        elif cluster and cluster.spec.environment != environment:
            message = f"The cluster {destination.cluster} is not in {environment}. Correct either."
            yield f"{field}.cluster", "wrong-environment", message


def _grant_problems(estate: Estate, document: MappingDocument) -> list[Problem]:
    first_by_field: dict[str, Problem] = {}
    variables, checked = variables_in(document.spec), set()
    for index, destination in enumerate(document.spec.destinations):
        for place in places_to_check(estate, destination):
            reach = estate.reach(document, place)
            alike = (place.as_far_as(variables), reach.key_scope)
            is_new = alike not in checked
            checked.add(alike)
            for problem in (
                *grant_problems(document, index, place, reach, keys=is_new),
                *(_revoked_keys(estate, document, place) if is_new else ()),
            ):
                first_by_field.setdefault(problem.field, problem)
            if len(first_by_field) >= MAX_PROBLEMS:
                return list(first_by_field.values())
    return list(first_by_field.values())


def _revoked_keys(estate: Estate, document: MappingDocument, place: Place) -> Iterator[Problem]:
    spec, backend = document.spec, estate.backends[document.spec.backend]
    if not backend.revoked_keys:
        return
    for field, key in (
        *((f"{field}.key", reference.key) for field, reference in spec.remote_refs()),
        *((f"{field}.path", find.path + FIND_SUFFIX) for field, find in spec.finds()),
    ):
        for revoked in revoked_among(backend, place.environment, [place.expand(key)]):
            verb = "reaches a key that is" if revoked.endswith(FIND_SUFFIX) else "is"
            message = (
                f"{revoked} {verb} revoked in {place.environment}. "
                "Use another key, or ask a platform admin to restore it."
            )
            yield Problem(str(document.ref), field, "key-revoked", message)


def places_to_check(estate: Estate, destination: Destination) -> list[Place]:
    cluster = destination.cluster or _FUTURE_CLUSTER
    future = Place(destination.environment, cluster, destination.namespace)
    return list(estate.places(destination)) or [future]


def _interval(document: MappingDocument) -> float:
    return seconds(document.spec.refresh_interval or DEFAULT_INTERVAL)


def monthly_calls(spec: Json) -> float:
    """Estimate how often ESO calls the backend for one ExternalSecret."""
    return len(entries_of(spec)) * _MONTH / refresh_seconds(spec) if is_periodic(spec) else 0


def _backend_rules(estate: Estate, document: MappingDocument) -> Iterator[Finding]:
    backend = estate.backends[document.spec.backend]
    if 0 < _interval(document) < seconds(backend.min_refresh_interval):
        message = f"This backend needs an interval of at least {backend.min_refresh_interval}."
        yield "spec.refreshInterval", "interval-too-short", message
    if document.secret_name in estate.protected_secrets:
        message = "A backend's store keeps a credential under this name. Choose another."
        yield "spec.target.name", "protected-name", message
    for field, reference in document.spec.remote_refs():
        if reference.version:
            try:
                PROVIDERS[backend.provider].check_version(reference.version)
            except Violation as violation:
                yield f"{field}.version", violation.code, violation.message
        is_single = field.endswith("remoteRef")
        if (
            is_single
            and not reference.property
            and PROVIDERS[backend.provider].needs_property(reference.key)
        ):
            yield f"{field}.property", "required", "This type of secret needs a property."


def _edit_rules(before: MappingDocument, after: MappingDocument, secret: str) -> Iterator[Finding]:
    if before.external_secret_name != after.external_secret_name:
        message = f"This cannot change from {before.external_secret_name}. Make a new mapping."
        yield "spec.externalSecretName", "immutable-field", message
    old, new = before.spec.target, after.spec.target
    if before.secret_name == after.secret_name or not old.owns_secret:
        return
    if secret != "remove":
        yield (
            "spec.target.name",
            "rename-removes-secret",
            f"Renaming deletes the Secret {before.secret_name}. "
            "Choose to remove it (in a request, secret=remove).",
        )
    if old.template.normalised() != new.template.normalised() or not new.owns_secret:
        yield (
            "spec.target",
            "rename-with-template",
            "Change the template or the creation policy in a change of its own: "
            "if a rename fails half-way, neither Secret exists.",
        )


def mapping_warnings(
    estate: Estate, document: MappingDocument, before: MappingDocument | None
) -> list[Problem]:
    findings = [*_cautions(estate, document), *(_edit_cautions(before, document) if before else ())]
    return [Problem(str(document.ref), *finding) for finding in findings]


def _cautions(estate: Estate, document: MappingDocument) -> Iterator[Finding]:
    spec = document.spec
    for index, destination in enumerate(spec.destinations):
        if not any(estate.places(destination)):
            yield (
                f"spec.destinations[{index}]",
                "no-cluster",
                f"No cluster in {destination.environment} matches yet. One that joins later "
                "receives this mapping without a further approval.",
            )
        elif clusters := _clusters_without_namespace(estate, destination):
            more = f" and {len(clusters) - 3} more" if len(clusters) > 3 else ""
            yield (
                f"spec.destinations[{index}].namespace",
                "out-of-scope",
                f"The portal may not write to {destination.namespace} on "
                f"{', '.join(clusters[:3])}{more}, so nothing is delivered there. "
                "Ask a platform admin to add it to the cluster's namespaces.",
            )
    if _interval(document) < seconds(DEFAULT_INTERVAL) and is_periodic(spec.normalised()):
        places = {place for d in spec.destinations for place in places_to_check(estate, d)}
        calls = len(places) * monthly_calls(spec.normalised())
        yield (
            "spec.refreshInterval",
            "backend-calls",
            f"At this interval ESO calls the backend about {calls:,.0f} times a month.",
        )
    for field, _ in spec.finds():
        yield field, "find-matches-future-keys", "find also delivers keys that are created later."
    if spec.target.creation_policy in ("Merge", "CreateOrMerge"):
        yield (
            "spec.target.creationPolicy",
            "merges-into-secret",
            f"Destructive: this overwrites keys of the same name in {document.secret_name}.",
        )
    for key, template in spec.target.template.data.items():
        if "{{" not in template:
            yield (
                f"spec.target.template.data.{key}",
                "literal-value",
                "This text is stored in the portal and shown to its users. It must not be secret.",
            )
    yield from unexpanded_variables(spec)
    if (provider := PROVIDERS[estate.backends[spec.backend].provider]).whole_value_warning:
        for field, reference in spec.remote_refs():
            if provider.ignores_property({"remoteRef": reference.normalised()}):
                yield f"{field}.property", "property-ignored", provider.whole_value_warning


def _clusters_without_namespace(estate: Estate, destination: Destination) -> list[str]:
    scopes = {
        place.cluster: estate.clusters[place.cluster].spec.namespaces
        for place in estate.places(destination)
    }
    return [name for name, scope in scopes.items() if scope and destination.namespace not in scope]


def _edit_cautions(before: MappingDocument, after: MappingDocument) -> Iterator[Finding]:
    old, new = before.spec.target, after.spec.target
    content_changed = any(
        getattr(before.spec, name) != getattr(after.spec, name)
        for name in ("backend", "target", "data", "data_from")
    )
    retyped = (old.template.type or "Opaque") != (new.template.type or "Opaque")
    if before.secret_name != after.secret_name:
        fate = "Destructive: this deletes" if old.owns_secret else "This leaves behind"
        yield "spec.target.name", "renames-secret", f"{fate} the Secret {before.secret_name}."
    elif retyped or (old.immutable and content_changed):
        yield (
            "spec.target",
            "secret-cannot-change",
            "Kubernetes changes neither a Secret's type nor an immutable Secret. "
            "Give the Secret another name to have this edit take effect.",
        )
    elif new.immutable and _values(before.spec) != _values(after.spec):
        yield (
            "spec.target.immutable",
            "secret-cannot-change",
            "ESO makes the Secret immutable before it writes this edit, so the Secret keeps its "
            "old values. Make the edit first, and set immutable once it has synced.",
        )
    if content_changed and syncs_only_once(after.spec.normalised()):
        yield (
            "spec.refreshPolicy",
            "edit-ignored",
            "With CreatedOnce or an interval of 0, ESO ignores this edit wherever the Secret "
            "exists already. Use refreshPolicy: OnChange to have it applied.",
        )


def _values(spec: MappingSpec) -> tuple[object, ...]:
    """What decides the Secret's data."""
    template = spec.target.template
    return spec.backend, spec.data, spec.data_from, template.data, template.merge_policy
