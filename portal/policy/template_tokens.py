"""Splits a Go template into its actions, and those into tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from portal.documents.problems import Violation

_TOKEN = re.compile(
    r"""
      (?P<close>[ \t\r\n]-\}\}|\}\})
    | (?P<space>[ \t\r\n])
    | (?P<string>"(?:[^"\\\n]|\\[abfnrtvxuU0-7\\"])*+"|`[^`]*+`)
    | (?P<number>-?[0-9]{1,9}(?![\w.]))
    | (?P<field>(?:\.[A-Za-z_]\w*+)++|\.(?!\w))
    | (?P<variable>\$\w*+(?:\.[A-Za-z_]\w*+)*+)
    | (?P<word>[A-Za-z_]\w*+)
    | (?P<assign>:=|=)
    | (?P<comma>,)
    | (?P<pipe>\|)
    | (?P<open>\()
    | (?P<shut>\)(?:\.[A-Za-z_]\w*+)*+)
    """,
    re.VERBOSE | re.ASCII,
)
_OPERANDS = ("string", "number", "field", "variable", "word")
_COMMENT_END = re.compile(r"\*/(?:[ \t\r\n]-)?\}\}")
_DASHED_KEY = re.compile(r"\$?\.([-\w][-.\w]{0,252})", re.ASCII)


@dataclass(frozen=True, slots=True)
class Token:
    kind: str
    text: str


def syntax_error(message: str) -> Violation:
    return Violation("template-syntax", message)


def actions(template: str) -> Iterator[tuple[int, list[Token]]]:
    """Yield the tokens of each action, after the length of the text since the last one."""
    position = last = 0
    while (position := template.find("{{", position)) >= 0:
        text = position - last
        position += 2
        if template.startswith(("- ", "-\t", "-\n", "-\r"), position):
            position += 2
        if template.startswith("/*", position):
            end = _COMMENT_END.match(template, max(template.find("*/", position + 2), position))
            if not end:
                raise syntax_error("End the comment with */}}.")
            position = end.end()
            continue
        tokens: list[Token] = []
        needs_space = False
        while (match := _TOKEN.match(template, position)) and match.lastgroup != "close":
            position = match.end()
            if match.lastgroup in ("field", "variable") and template.startswith("-", position):
                raise _awkward_key(template, match.start())
            token = Token(str(match.lastgroup), match.group())
            if needs_space and token.kind in (*_OPERANDS, "open"):
                raise syntax_error("Put a space between a function and each of its arguments.")
            needs_space = token.kind in (*_OPERANDS, "shut") and token.text not in (
                "if",
                "with",
                "range",
            )
            if token.kind != "space":
                tokens.append(token)
        if not match:
            raise _awkward_key(template, position)
        position = last = match.end()
        yield text, tokens


def needs_index(key: str) -> Violation:
    return syntax_error(f'A dot cannot reach this key. Write {{{{ index . "{key}" }}}}.')


def _awkward_key(template: str, position: int) -> Violation:
    if key := _DASHED_KEY.match(template, position):
        return needs_index(key[1])
    line = template.count("\n", 0, position) + 1
    return syntax_error(
        f"The action on line {line} of the template is malformed, or lacks its }}}}."
    )
