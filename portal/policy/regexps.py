"""Regular expressions and replacements, as Go's `regexp` package reads them inside ESO."""

import re
from collections.abc import Sequence
from typing import Any

import re2

from portal.documents.mapping import Rewrite
from portal.documents.places import ANY_VARIABLE
from portal.documents.problems import Violation

# A name is as long as it can be, which is why `$1_RO` is not `$1` and `_RO`.
_REFERENCE = re.compile(r"\$(?:\$|\{(?P<braced>\w+)\}|(?P<bare>\w+))")
_NUMBER = re.compile(r"0|[1-9][0-9]*")
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\\.", re.DOTALL)
_LONGEST_NAME = 1024

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 1 << 18  # Bounds the time that one pattern takes, while other writers wait.


def check_regexp(pattern: str) -> None:
    _compile(pattern)


def _compile(pattern: str) -> Any:
    """Return None for a pattern that is well formed, and too large to be worth compiling."""
    if r"\C" in _ESCAPE.findall(pattern):  # The one escape of RE2's that Go lacks.
        raise _invalid("invalid escape sequence")
    try:
        compiled = re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        if reason.startswith("pattern too large"):
            return None
        raise _invalid(reason, is_glob=pattern.startswith("*")) from None
    if not all(name.isascii() for name in compiled.groupindex):
        raise _invalid("invalid named capture group")
    return compiled


def _invalid(reason: str, *, is_glob: bool = False) -> Violation:
    advice = (
        "Write .* for any text."
        if is_glob
        else "Use Go's RE2 syntax, which has no lookaround or backreference."
    )
    return Violation("invalid-regexp", f"ESO cannot compile this regexp: {reason}. {advice}")


def check_replacement(pattern: str, target: str) -> None:
    """Go puts nothing in the place of a group that does not exist, and reports no error."""
    if (compiled := _compile(pattern)) is None:
        return
    for reference in _REFERENCE.finditer(target):
        name = reference["braced"] or reference["bare"]
        if name and _group(compiled, name) is None:
            raise Violation(
                "unknown-group",
                f"The source has no group {name}, so ESO puts nothing in the place of "
                f"{reference[0]}. {_advice(compiled, reference)}",
            )
    if (escape := re.search(r"\\([0-9])", target)) and _group(compiled, escape[1]) is not None:
        message = f"ESO takes {escape[0]} as plain text. Write ${{{escape[1]}}}."
        raise Violation("unknown-group", message)


def _group(compiled: Any, name: str) -> int | None:
    if _NUMBER.fullmatch(name):
        return int(name) if int(name) <= compiled.groups else None
    number: int | None = compiled.groupindex.get(name)
    return number


def _advice(compiled: Any, reference: re.Match[str]) -> str:
    if ANY_VARIABLE.fullmatch(reference[0]):
        return "Variables are filled in only in a key and in a find's path."
    name = reference["bare"] or ""
    for end in range(len(name) - 1, 0, -1):
        if _group(compiled, name[:end]) is not None:
            return f"Write ${{{name[:end]}}}{name[end:]}."
    groups = [*range(1, compiled.groups + 1), *compiled.groupindex]
    if not groups:
        return "Put brackets around a part of the source, or write ${0} for the whole match."
    return f"Use one of {', '.join(f'${{{group}}}' for group in groups[:10])}."


def rewritten(name: str, rewrites: Sequence[Rewrite]) -> str | None:
    """Return the key that ESO makes of a field's name, or None if that is not known."""
    for rewrite in rewrites:
        if rewrite.transform and "{{" not in rewrite.transform.template:
            name = rewrite.transform.template
            continue
        if not rewrite.regexp:
            return None
        try:
            compiled = _compile(rewrite.regexp.source)
        except Violation:
            return None
        if compiled is None or len(name) > _LONGEST_NAME:
            return None
        name = _replace_all(compiled, name, rewrite.regexp.target)
    return name


def _replace_all(compiled: Any, text: str, target: str) -> str:
    parts: list[str] = []
    end = 0
    for match in compiled.finditer(text):
        # Unlike Python, Go skips an empty match that touches the one before it.
        if match.end() > end or not parts:
            parts += text[end : match.start()], _expand(compiled, match, target)
            end = match.end()
    return "".join(parts) + text[end:]


def _expand(compiled: Any, match: Any, target: str) -> str:
    def value(reference: re.Match[str]) -> str:
        if reference[0] == "$$":
            return "$"
        group = _group(compiled, reference["braced"] or reference["bare"])
        return "" if group is None else match[group] or ""

    return _REFERENCE.sub(value, target)
