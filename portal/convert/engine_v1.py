"""Templates of ESO's first engine, in which a fetched value was bytes and not text."""

import re

from portal.documents.problems import Violation

_ACTION = re.compile(r"(\{\{(?:-\s)?)(.*?)((?:\s-)?\}\}|\Z)", re.DOTALL)
_VALUE = re.compile(r'\.[A-Za-z_]\w*|index \. "[-.\w]+"', re.ASCII)
# The type that each function took and gave, and its name in the second engine.
_FUNCTIONS = {
    "base64decode": (bytes, bytes, "b64dec"),
    "base64encode": (bytes, bytes, "b64enc"),
    "toString": (bytes, str, None),
    "toBytes": (str, bytes, None),
    "upper": (str, str, "upper"),
    "lower": (str, str, "lower"),
}


def upgraded(template: str) -> str:
    """Return a template that gives the same text under the second engine."""
    return _ACTION.sub(_action, template)


def _action(match: re.Match[str]) -> str:
    value, *steps = (" ".join(step.split()) for step in match[2].split("|"))
    if not match[3] or not _VALUE.fullmatch(value):
        raise _no_equivalent()
    pipeline = [value]
    current: type = bytes
    for step in steps:
        if step not in _FUNCTIONS or _FUNCTIONS[step][0] is not current:
            raise _no_equivalent()
        _, current, name = _FUNCTIONS[step]
        pipeline += [name] if name else []
    if current is not str:  # Bytes were printed as a list of numbers.
        raise _no_equivalent()
    return f"{match[1].rstrip()} {' | '.join(pipeline)} {match[3].lstrip()}"


def _no_equivalent() -> Violation:
    return Violation(
        "template-engine-v1",
        "This runs on template engine v1, where values are bytes, and only a key piped through "
        "base64decode, base64encode, toString, upper and lower has a sure equivalent. "
        "Rewrite it, and set engineVersion: v2.",
    )
