"""Documents as people read them: YAML, and the difference between two."""

import difflib
from typing import Any

import yaml

from portal.manifests.canonical import Json

_FIRST = ("apiVersion", "kind", "metadata", "name", "backend", "secretKey", "key", "user")


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: Any, value: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, "|" if "\n" in value else None)


def _mapping(dumper: Any, value: Json) -> Any:
    # PostgreSQL does not keep the order of JSON fields, so the order is fixed here.
    def rank(name: str) -> tuple[int, str]:
        return (_FIRST.index(name) if name in _FIRST else len(_FIRST), name)

    pairs = [(name, value[name]) for name in sorted(value, key=rank)]
    return dumper.represent_mapping("tag:yaml.org,2002:map", pairs)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(dict, _mapping)


def to_yaml(document: Json | None) -> str:
    if document is None:
        return ""
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, width=1_000_000)


def unified_diff(before: Json | None, after: Json | None) -> str:
    """Return hunks that start with @@, without the two file-name lines."""
    old, new = to_yaml(before).splitlines(), to_yaml(after).splitlines()
    return "\n".join(list(difflib.unified_diff(old, new, lineterm="", n=4))[2:])
