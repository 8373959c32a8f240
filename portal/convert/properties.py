"""Paths into a JSON value, in the gjson spelling that ESO's `property` has."""

import re
from collections.abc import Iterable

from portal.documents.problems import Violation

_SPECIAL = re.compile(r"[.*?#@|\\!{\[]")
_LODASH_STEP = re.compile(r"""(?:^|\.)([^.\[\]]+)|\[(\d+)\]|\["([^"\\]+)"\]|\['([^'\\]+)'\]""")


def from_steps(steps: Iterable[str]) -> str:
    return ".".join(_SPECIAL.sub(r"\\\g<0>", step) for step in steps)


def from_lodash(path: str) -> str:
    """A plain `a.b` stays as it is: both tools try it as one name first, and then as two."""
    steps, position = [], 0
    while position < len(path):
        step = _LODASH_STEP.match(path, position)
        if step is None or path.startswith("."):
            if "[" not in path:  # Such as .dockerconfigjson, which can only be one name.
                return from_steps([path])
            raise Violation("invalid-value", "Write the property as a.b, a[0].b or a['b'].")
        steps.append(step[step.lastindex or 0])
        position = step.end()
    return from_steps(steps)
