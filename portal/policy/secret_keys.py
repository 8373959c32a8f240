"""The keys that a mapping's Secret ends up with, and those that its type and templates need."""

import re
from collections.abc import Collection, Iterator, Mapping

from portal.documents.mapping import DataFromEntry, MappingSpec
from portal.policy.regexps import rewritten
from portal.policy.templates import TemplateChecker

# The API server wants one key out of each group.
_NEEDED: dict[str | None, list[tuple[str, ...]]] = {
    "kubernetes.io/tls": [("tls.crt",), ("tls.key",)],
    "kubernetes.io/dockerconfigjson": [(".dockerconfigjson",)],
    "kubernetes.io/dockercfg": [(".dockercfg",)],
    "kubernetes.io/basic-auth": [("username", "password")],
    "kubernetes.io/ssh-auth": [("ssh-privatekey",)],
}

_Fields = Mapping[str, Collection[str] | None]  # Of backend keys, where they are known.


def fetched_keys(spec: MappingSpec, known: _Fields) -> set[str] | None:
    """Return the keys that templates can read, or None if they are not all known."""
    keys = {entry.secret_key for entry in spec.data}
    for source in spec.data_from:
        if (extracted := _extracted_keys(source, known)) is None:
            return None
        keys |= extracted
    return keys


def _extracted_keys(source: DataFromEntry, known: _Fields) -> set[str] | None:
    fields: Collection[str] | None = source.generate.keys if source.generate else None
    extract = source.extract
    if extract and not (extract.property or extract.version or extract.metadata_policy == "Fetch"):
        fields = known.get(extract.key)
    if fields is None:
        return None
    if not source.rewrite:  # ESO converts names only where nothing rewrites them.
        strategy = extract.conversion_strategy if extract else None
        return {_converted(name, strategy) for name in fields}
    keys = {rewritten(name, source.rewrite) for name in fields}
    return None if None in keys else {key for key in keys if key}


def _converted(name: str, strategy: str | None) -> str:
    return re.sub(
        r"[^-.\w]", lambda odd: f"_U{ord(odd[0]):04x}_" if strategy == "Unicode" else "_", name
    )


def missing_for_type(spec: MappingSpec, fetched: set[str] | None) -> str:
    """Say which keys the Secret's type needs and is sure to lack, if any."""
    target, template = spec.target, spec.target.template
    if target.creation_policy in ("Merge", "CreateOrMerge", "None"):
        return ""  # Another writer's keys count too.
    keys = set(template.data)
    if not template.data or template.merge_policy == "Merge":
        if fetched is None:
            return ""
        keys |= fetched
    missing = [" or ".join(g) for g in _NEEDED.get(template.type, ()) if keys.isdisjoint(g)]
    if not missing:
        return ""
    advice = (
        "Add what is missing to the template: without mergePolicy: Merge, only its keys are kept."
        if template.data and template.merge_policy != "Merge"
        else "Deliver the values under those names, or use the type Opaque."
    )
    needs = " and ".join(missing)
    return f"Kubernetes refuses a Secret of the type {template.type} without {needs}. {advice}"


def missing_for_templates(spec: MappingSpec, fetched: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each template's field with each key that it needs and does not get."""
    checker = TemplateChecker(None)
    for name, template in spec.target.template.data.items():
        checker.check(template)
        for key in sorted(checker.needed_keys - fetched):
            yield f"spec.target.template.data.{name}", key
