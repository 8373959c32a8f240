"""Small CRDs for the kinds of ESO's that the portal uses, for when ESO's own are not at hand.

They have the versions, defaults and fields that matter to the portal. An ExternalSecret's spec
is typed, so that an unknown field is refused; a store's provider and every status are free-form.
"""

from dataclasses import dataclass
from typing import Any

from portal.documents import generators
from portal.documents.api_groups import ESO_GROUP
from portal.documents.canonical import Json


@dataclass(frozen=True)
class _Flavour:
    served: tuple[str, ...]  # The first is the stored version.
    # A version that was ever stored must stay listed, or the server refuses the upgrade.
    retired: tuple[str, ...] = ()
    default_interval: str = "1h"
    has_refresh_policy: bool = True
    has_2x_fields: bool = False
    defaults_strategies: bool = True
    template_engines: tuple[str, ...] = ("v2",)  # The first is the default.


_FLAVOURS = {
    "0.9.20": _Flavour(
        served=("v1beta1",), has_refresh_policy=False, template_engines=("v2", "v1")
    ),
    "0.16.2": _Flavour(served=("v1", "v1beta1")),
    "2.9.0": _Flavour(
        served=("v1",),
        retired=("v1beta1",),
        default_interval="1h0m0s",
        has_2x_fields=True,
        defaults_strategies=False,
    ),
}
RELEASES = tuple(_FLAVOURS)

_TEXT: Json = {"type": "string"}
_TEXT_MAP: Json = {"type": "object", "additionalProperties": _TEXT}
_FREE_FORM: Json = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_SECRET_KEY: Json = {"type": "string", "pattern": "^[-._a-zA-Z0-9]+$", "maxLength": 253}


def definitions(release: str) -> list[Json]:
    flavour = _FLAVOURS[release]
    return [
        _definition("ExternalSecret", "es", "Namespaced", _external_secret_spec(flavour), flavour),
        _definition("SecretStore", "ss", "Namespaced", _store_spec(), flavour),
        _definition("ClusterSecretStore", "css", "Cluster", _store_spec(), flavour),
        *map(_generator, generators.BY_KIND.values() if flavour.has_2x_fields else ()),
    ]


def _generator(generator: generators.GeneratorKind) -> Json:
    schema = {"openAPIV3Schema": _object(spec=_FREE_FORM)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{generator.plural}.{generators.GROUP}"},
        "spec": {
            "group": generators.GROUP,
            "scope": "Namespaced",
            "names": {"kind": generator.kind, "plural": generator.plural},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }


def _definition(kind: str, short_name: str, scope: str, spec: Json, flavour: _Flavour) -> Json:
    plural = f"{kind.lower()}s"
    ready = '.status.conditions[?(@.type=="Ready")]'
    versions = [
        {
            "name": version,
            "served": version in flavour.served,
            "storage": version == flavour.served[0],
            "schema": {"openAPIV3Schema": _object(spec=spec, status=_FREE_FORM)},
            "subresources": {"status": {}},
            "additionalPrinterColumns": [
                {"name": "Status", "type": "string", "jsonPath": f"{ready}.reason"},
                {"name": "Ready", "type": "string", "jsonPath": f"{ready}.status"},
            ],
        }
        for version in flavour.served + flavour.retired
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{ESO_GROUP}"},
        "spec": {
            "group": ESO_GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "shortNames": [short_name]},
            "conversion": {"strategy": "None"},
            "versions": versions,
        },
    }


def _external_secret_spec(flavour: _Flavour) -> Json:
    store_ref = _object(name=_TEXT, kind=_choice("SecretStore", "ClusterSecretStore"))
    source_ref = _object(storeRef=store_ref, generatorRef=_FREE_FORM)

    strategy = _first_by_default if flavour.defaults_strategies else _choice
    strategies = {
        "conversionStrategy": strategy("Default", "Unicode"),
        "decodingStrategy": strategy("None", "Auto", "Base64", "Base64URL"),
    }
    if flavour.has_2x_fields:
        strategies["nullBytePolicy"] = _choice("Ignore", "Fail")
    remote_ref = _object(
        "key",
        key=_TEXT,
        property=_TEXT,
        version=_TEXT,
        metadataPolicy=strategy("None", "Fetch"),
        **strategies,
    )
    find = _object(path=_TEXT, name=_object(regexp=_TEXT), tags=_TEXT_MAP, **strategies)

    rewrite = _object(
        regexp=_object("source", "target", source=_TEXT, target=_TEXT),
        transform=_object("template", template=_TEXT),
    )
    if flavour.has_2x_fields:
        rewrite["properties"]["merge"] = _object(
            into=_TEXT | {"default": ""},
            priority=_list_of(_TEXT),
            priorityPolicy=_first_by_default("Strict", "IgnoreNotFound"),
            conflictPolicy=_first_by_default("Error", "Ignore"),
            strategy=_first_by_default("Extract", "JSON"),
        )

    entry = _object(
        "secretKey", "remoteRef", secretKey=_SECRET_KEY, remoteRef=remote_ref, sourceRef=source_ref
    )
    bulk_entry = _object(
        extract=remote_ref, find=find, rewrite=_list_of(rewrite), sourceRef=source_ref
    )
    spec = _object(
        secretStoreRef=store_ref,
        refreshInterval=_TEXT | {"default": flavour.default_interval},
        target=_target(flavour),
        data=_list_of(entry),
        dataFrom=_list_of(bulk_entry),
    )
    if flavour.has_refresh_policy:
        spec["properties"]["refreshPolicy"] = _choice("Periodic", "OnChange", "CreatedOnce")
    return spec


def _target(flavour: _Flavour) -> Json:
    creation_policies = ["Owner", "Orphan", "Merge", "None"]
    if flavour.has_2x_fields:
        creation_policies.append("CreateOrMerge")
    target = _object(
        name=_TEXT,
        immutable={"type": "boolean"},
        creationPolicy=_first_by_default(*creation_policies),
        deletionPolicy=_first_by_default("Retain", "Delete", "Merge"),
        template=_object(
            type=_TEXT,
            engineVersion=_first_by_default(*flavour.template_engines),
            mergePolicy=_first_by_default("Replace", "Merge"),
            data=_TEXT_MAP,
            metadata=_object(labels=_TEXT_MAP, annotations=_TEXT_MAP),
            templateFrom=_list_of(_FREE_FORM),
        ),
    )
    return target | {"default": {"creationPolicy": "Owner", "deletionPolicy": "Retain"}}


def _store_spec() -> Json:
    vault = _FREE_FORM | {"properties": {"version": _first_by_default("v2", "v1")}}
    return _object(
        "provider",
        provider=_FREE_FORM | {"properties": {"vault": vault}},
        controller=_TEXT,
        refreshInterval={"x-kubernetes-int-or-string": True},
        retrySettings=_FREE_FORM,
        conditions=_list_of(_FREE_FORM),
    )


def _object(*required: str, **properties: Any) -> Json:
    return {"type": "object", "required": list(required), "properties": properties}


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def _choice(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


def _first_by_default(*values: str) -> Json:
    return _choice(*values) | {"default": values[0]}
