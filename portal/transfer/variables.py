"""One spec for two environments, whose keys differ only in the environment's name."""

from portal.documents.mapping import MappingSpec
from portal.documents.specs import entries_of

_VARIABLE = "${environment}"


def with_variable(spec: MappingSpec, other: MappingSpec, environment: str) -> MappingSpec | None:
    """Put `${environment}` where `spec` has its one environment and `other` has `environment`."""
    if len(spec.environments) != 1:
        return None
    (own,) = spec.environments
    content = spec.normalised()
    for entry, counterpart in zip(
        entries_of(content), entries_of(other.normalised()), strict=False
    ):
        for part, name in (("remoteRef", "key"), ("extract", "key"), ("find", "path")):
            if name in entry.get(part, ()) and name in counterpart.get(part, ()):
                text = entry[part][name]
                entry[part][name] = _common(text, own, counterpart[part][name], environment)
    try:
        return MappingSpec.model_validate(content)
    except ValueError:  # The variable has made a key too long.
        return None


def _common(text: str, name: str, other_text: str, other_name: str) -> str:
    """Whatever this returns spells `text` again when `name` is filled in."""
    common, *parts = text.split(name)
    spelt = common
    for part in parts:
        differs = other_text.startswith(spelt + other_name + part) and name != other_name
        common += (_VARIABLE if differs else name) + part
        spelt += (other_name if differs else name) + part
    return common
