"""The form of a mapping. It offers what the tenant is granted."""

from collections.abc import Iterable
from typing import get_args

from portal.actors import Actor
from portal.documents.canonical import Json
from portal.documents.mapping import SecretType
from portal.documents.places import WHOLE_STORE
from portal.documents.platform import TenantSpec
from portal.fleet.queries import clusters_for
from portal.web.editor.common_controls import DESCRIPTION
from portal.web.editor.controls import (
    CHOICE,
    LABELS,
    SWITCH,
    VERBATIM,
    Control,
    Rows,
    Section,
    value_at,
)


def _distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def blank_mapping(grants: TenantSpec) -> Json:
    """Start from the first of each grant, so that little is left to type."""
    spec: Json = {"destinations": [{}], "data": [{}]}
    if grants.backends:
        spec["backend"] = grants.backends[0].name
    if grants.namespaces:
        grant = grants.namespaces[0]
        exact = next((name for name in grant.names if not name.endswith("*")), None)
        spec["destinations"] = [
            {"environment": grant.environment} | ({"namespace": exact} if exact else {})
        ]
    return spec


def typed_keys(draft: Json) -> tuple[str, list[str]]:
    """Return the backend, and the keys whose row has an input for a property."""
    keys = (value_at(entry, "remoteRef.key") for entry in value_at(draft, "spec.data") or ())
    return str(value_at(draft, "spec.backend") or ""), [str(key) for key in keys if key]


def mapping_sections(actor: Actor, grants: TenantSpec, name: Control) -> list[Section]:
    backends = _distinct(grant.name for grant in grants.backends)
    backend = Control("spec.backend", "Backend", CHOICE, backends)
    return [
        Section("Mapping", [name, backend]),
        _keys(grants),
        _destinations(actor, grants),
        _SECRET,
        _TEMPLATES,
        _OPTIONS,
    ]


def _keys(grants: TenantSpec) -> Section:
    granted = _distinct(
        key for g in grants.backends for key in (*g.prefixes, *g.keys) if key != WHOLE_STORE
    )
    example = next((f"{key}db" for key in granted if key.endswith("/")), "")
    single = [
        Control("secretKey", "Key in the Secret", example="password"),
        Control("remoteRef.key", "Backend key", choices=granted, example=example, completes=True),
        Control("remoteRef.property", "Property", blank="The whole value", completes=True),
    ]
    whole = [
        Control(
            "extract.key",
            "All fields of backend key",
            choices=granted,
            example=example,
            completes=True,
        )
    ]
    return Section(
        "Keys",
        rows=[Rows("spec.data", "key", single), Rows("spec.dataFrom", "whole secret", whole)],
        help="References only, never values. A backend key may hold ${environment}, "
        "${cluster} and ${namespace}.",
    )


def _destinations(actor: Actor, grants: TenantSpec) -> Section:
    environments = _distinct(grant.environment for grant in grants.namespaces)
    namespaces = _distinct(n.removesuffix("*") for g in grants.namespaces for n in g.names)
    clusters = clusters_for(actor).filter(environment__name__in=environments, removed_at=None)
    names = list(clusters.values_list("name", flat=True))
    controls = [
        Control("environment", "Environment", CHOICE, environments),
        Control("namespace", "Namespace", choices=namespaces),
        Control("cluster", "Cluster", CHOICE, names, blank="Every cluster"),
        Control("clusterLabels", "Cluster labels", LABELS, example="region=eu"),
    ]
    return Section("Destinations", rows=[Rows("spec.destinations", "destination", controls)])


def _policy(path: str, label: str, default_first: str) -> Control:
    choices = default_first.split()
    return Control(path, label, CHOICE, choices, blank=f"Default ({choices[0]})")


_SECRET = Section(
    "Secret",
    [
        Control("spec.target.name", "Secret name", blank="The mapping's name"),
        Control("spec.target.template.type", "Type", CHOICE, get_args(SecretType), "Default"),
        Control("spec.refreshInterval", "Refresh interval", blank="1h"),
        Control(
            "spec.restartOnRotation",
            "Restart on rotation",
            SWITCH,
            help="Marks the Secret for Reloader. The mapping's page shows what the workload needs.",
        ),
    ],
)
_TEMPLATES = Section(
    "Templates",
    rows=[
        Rows(
            "spec.target.template.data",
            "template",
            [
                Control("name", "Key in the Secret"),
                Control("value", "Text", VERBATIM, example="{{ .password }}"),
            ],
            keyed=True,
        )
    ],
    help="Templates build the Secret's keys from the fetched ones, and replace them unless merged.",
    folded=True,
)
_OPTIONS = Section(
    "More options",
    [
        _policy("spec.refreshPolicy", "Refresh policy", "Periodic OnChange CreatedOnce"),
        _policy(
            "spec.target.creationPolicy", "Creation policy", "Owner Orphan Merge CreateOrMerge None"
        ),
        _policy("spec.target.deletionPolicy", "Deletion policy", "Retain Delete Merge"),
        _policy("spec.target.template.mergePolicy", "Template merge policy", "Replace Merge"),
        Control(
            "spec.target.template.metadata.labels", "Secret labels", LABELS, example="a=b, c=d"
        ),
        Control("spec.target.immutable", "Immutable Secret", SWITCH),
        DESCRIPTION,
    ],
    rows=[
        Rows(
            "spec.target.template.metadata.annotations",
            "annotation",
            [Control("name", "Secret annotation"), Control("value", "Value", VERBATIM)],
            keyed=True,
        )
    ],
    folded=True,
)
