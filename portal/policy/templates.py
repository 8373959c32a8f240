"""Checks Go templates, which run inside the operator that all tenants share.

Only functions that reshape their input pass. Those can still be chained until the output
doubles many times over, so every expression also gets a worst-case size, in multiples of one
fetched value, and the templates of a mapping share one budget.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from portal.documents.problems import Violation, did_you_mean

MAX_CHARACTERS = 65_536
MAX_WORK = 5_000
MAX_NESTING = 16
MAX_INDENT = 32

_SAME_SIZE = """
    index default toString print printf trim trimAll trimPrefix trimSuffix upper lower
    b64dec b32dec fromJson mustFromJson and or not empty eq ne lt le gt ge
    contains hasPrefix hasSuffix filterPEM filterCertChain certSANs
"""
_MAY_DOUBLE = """
    b64enc b32enc toJson mustToJson toRawJson toPrettyJson toYaml quote squote urlquery
    jwkPublicKeyPem jwkPrivateKeyPem
"""
# Key derivation is slow, so these are charged far above the size of their output.
_PKCS12 = """
    pkcs12key pkcs12keyPass pkcs12cert pkcs12certPass pemToPkcs12 pemToPkcs12Pass
    fullPemToPkcs12 fullPemToPkcs12Pass pemTruststoreToPKCS12 pemTruststoreToPKCS12Pass
"""
# What a template does with a key that it knows may be absent.
_TESTS = ("default", "or", "and", "not", "empty", "eq", "ne")
FUNCTIONS = {
    **dict.fromkeys([*_SAME_SIZE.split(), "indent", "nindent", "replace"], 1),
    **dict.fromkeys(_MAY_DOUBLE.split(), 2),
    **dict.fromkeys(_PKCS12.split(), 10),
}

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
    | (?P<pipe>\|)
    | (?P<open>\()
    | (?P<shut>\)(?:\.[A-Za-z_]\w*+)*+)
    """,
    re.VERBOSE | re.ASCII,
)
_OPERANDS = ("string", "number", "field", "variable", "word")
_COMMENT_END = re.compile(r"\*/(?:[ \t\r\n]-)?\}\}")
_DASHED_KEY = re.compile(r"\$?\.([-\w][-.\w]{0,252})", re.ASCII)
_SMALL_FORMAT = re.compile(r"(?:[^%\\]|\\[nrt\"\\]|%%|%[-0]?[0-9]{0,2}[sdvq])*+")


@dataclass(frozen=True, slots=True)
class _Token:
    kind: str
    text: str


@dataclass(frozen=True, slots=True)
class _Value:
    size: int = 1
    literal: _Token | None = None
    is_root: bool = False  # The map of fetched keys, whose fields are known.
    indexed: frozenset[str] = frozenset()  # The keys that `index` read to make it.


def _syntax(message: str) -> Violation:
    return Violation("template-syntax", message)


def _actions(template: str) -> Iterator[list[_Token]]:
    position = 0
    while (position := template.find("{{", position)) >= 0:
        position += 2
        if template.startswith(("- ", "-\t", "-\n", "-\r"), position):
            position += 2
        if template.startswith("/*", position):
            end = _COMMENT_END.match(template, max(template.find("*/", position + 2), position))
            if not end:
                raise _syntax("End the comment with */}}.")
            position = end.end()
            continue
        tokens: list[_Token] = []
        needs_space = False
        while (match := _TOKEN.match(template, position)) and match.lastgroup != "close":
            position = match.end()
            if match.lastgroup in ("field", "variable") and template.startswith("-", position):
                raise _awkward_key(template, match.start())
            token = _Token(str(match.lastgroup), match.group())
            if needs_space and token.kind in (*_OPERANDS, "open"):
                raise _syntax("Put a space between a function and each of its arguments.")
            needs_space = token.kind in (*_OPERANDS, "shut") and token.text not in ("if", "with")
            if token.kind != "space":
                tokens.append(token)
        if not match:
            raise _awkward_key(template, position)
        position = match.end()
        yield tokens


def _needs_index(key: str) -> Violation:
    return _syntax(f'A dot cannot reach this key. Write {{{{ index . "{key}" }}}}.')


def _awkward_key(template: str, position: int) -> Violation:
    if key := _DASHED_KEY.match(template, position):
        return _needs_index(key[1])
    line = template.count("\n", 0, position) + 1
    return _syntax(f"The action on line {line} of the template is malformed, or lacks its }}}}.")


class TemplateChecker:
    """Checks the templates of one mapping. `keys` is None where they are not all known."""

    def __init__(self, keys: Collection[str] | None) -> None:
        self._keys = keys
        self._characters = 0
        self._work = 0
        self._variables: dict[str, _Value] = {}
        self._dots: list[_Value] = []
        self._tokens: list[_Token] = []
        self._read: set[str] = set()
        self._tested: set[str] = set()

    @property
    def needed_keys(self) -> set[str]:
        """Those that the template last checked reads, and has no default or condition for."""
        return self._read - self._tested

    def check(self, template: str) -> None:
        self._read, self._tested = set(), set()
        self._characters += len(template)
        if self._characters > MAX_CHARACTERS:
            raise Violation(
                "too-large", f"A mapping's templates hold at most {MAX_CHARACTERS:,} characters."
            )
        self._variables = {"$": _Value(is_root=True)}
        self._dots = [_Value(is_root=True)]
        for tokens in _actions(template):
            self._tokens = tokens[::-1]
            self._action()
            if self._tokens:
                raise _syntax("An action has something left over. Check its brackets and pipes.")
        if len(self._dots) > 1:
            raise _syntax("An if or a with lacks its {{ end }}.")

    def _take(self, text: str) -> bool:
        if found := bool(self._tokens) and self._tokens[-1].text == text:
            self._tokens.pop()
        return found

    def _action(self) -> None:
        closes, continues = self._take("end"), self._take("else")
        if closes or continues:
            if len(self._dots) == 1 or (closes and continues):
                raise _syntax("An else or an end has no if or with before it.")
            self._dots.pop()
            if closes:
                return
        if self._take("with"):
            self._dots.append(self._pipeline(depth=0))
            self._tested |= self._dots[-1].indexed
        elif self._take("if"):
            self._tested.update(self._pipeline(depth=0).indexed)
            self._dots.append(self._dots[-1])
        elif continues:
            self._dots.append(self._dots[-1])
        else:
            self._charge(self._pipeline(depth=0).size)
        if len(self._dots) > MAX_NESTING:
            raise _syntax(f"Blocks nest at most {MAX_NESTING} deep.")

    def _pipeline(self, depth: int) -> _Value:
        if depth > MAX_NESTING:
            raise _syntax(f"Brackets nest at most {MAX_NESTING} deep.")
        name = None
        if [token.kind for token in self._tokens[-2:]] == ["assign", "variable"]:
            name = self._tokens.pop().text
            if self._tokens.pop().text == "=":
                self._variable(name)
        value = self._command(depth, piped=[])
        while self._take("|"):
            value = self._command(depth, piped=[value])
        if name:
            # Which branch runs is not known, so a variable keeps its largest size.
            earlier = self._variables.get(name, value)
            self._variables[name] = _Value(max(value.size, earlier.size), indexed=value.indexed)
        return value

    def _command(self, depth: int, piped: list[_Value]) -> _Value:
        function = self._function() if self._tokens and self._is_function() else None
        arguments = []
        while self._tokens and self._tokens[-1].kind not in ("pipe", "shut"):
            arguments.append(self._operand(depth))
        if function:
            return self._call(function, arguments + piped)
        if len(arguments) != 1 or piped:
            raise _syntax("Expected one value, or a function and its arguments.")
        return arguments[0]

    def _is_function(self) -> bool:
        token = self._tokens[-1]
        return token.kind == "word" and token.text not in ("true", "false", "nil")

    def _function(self) -> str:
        name = self._tokens.pop().text
        if name not in FUNCTIONS:
            raise Violation(
                "function-not-allowed",
                f"'{name[:40]}' is not allowed in a template: only if, else, with and functions "
                f"that reshape their input are.{did_you_mean(name, FUNCTIONS)}",
            )
        return name

    def _operand(self, depth: int) -> _Value:
        if self._is_function():
            raise _syntax(f"Put the call of '{self._function()}' in brackets.")
        token = self._tokens.pop()
        if token.kind == "open":
            value = self._pipeline(depth + 1)
            if not self._tokens or self._tokens.pop().kind != "shut":
                raise _syntax("A bracket is not closed.")
            return _Value(value.size, indexed=value.indexed)
        if token.kind in ("field", "variable"):
            name, _, fields = token.text.partition(".")
            base = self._variable(name) if name else self._dots[-1]
            if fields and base.is_root:
                if "." in fields and fields in (self._keys or ()):
                    raise _needs_index(fields)
                self._require_key(fields.partition(".")[0])
            return _Value(base.size, is_root=base.is_root and not fields, indexed=base.indexed)
        if token.kind == "assign":
            raise _syntax("Assign to a variable, as in {{ $name := .key }}.")
        return _Value(1 + len(token.text) // 1024, literal=token)

    def _variable(self, name: str) -> _Value:
        if name not in self._variables:
            raise _syntax(f"The variable {name[:40]} is used before := sets it.")
        return self._variables[name]

    def _require_key(self, key: str) -> None:
        self._read.add(key)
        if self._keys is not None and key not in self._keys:
            raise Violation(
                "undeclared-key",
                f"The template reads '{key[:40]}', which is no secretKey under spec.data."
                + (did_you_mean(key, self._keys) or " Add it there."),
            )

    def _call(self, function: str, arguments: list[_Value]) -> _Value:
        literals = [a.literal.text if a.literal else "" for a in arguments] + ["", ""]
        growth = FUNCTIONS[function]
        indexed = frozenset(key for argument in arguments for key in argument.indexed)
        if function == "index" and literals[1].startswith('"') and arguments[0].is_root:
            self._require_key(literals[1][1:-1])
            indexed |= {literals[1][1:-1]}
        elif function in _TESTS:
            self._tested |= indexed
        elif function in ("indent", "nindent"):
            if not literals[0].isdigit() or int(literals[0]) > MAX_INDENT:
                raise _needs_literal(f"{function} needs a number from 0 to {MAX_INDENT} first.")
            growth += int(literals[0])
        elif function == "printf":
            if not 0 < len(literals[0]) <= 512 or not _SMALL_FORMAT.fullmatch(literals[0]):
                raise _needs_literal(
                    "printf needs a short quoted format first, with only %s, %d, %v, %q and %%."
                )
            growth += "q" in literals[0]
        elif function == "replace":
            if not 0 < len(literals[1]) <= 34:
                raise _needs_literal("replace needs a quoted replacement of up to 32 characters.")
            growth = max(len(literals[1]) - 1, 1)
            arguments = arguments[2:]
        size = growth * max(sum(argument.size for argument in arguments), 1)
        self._charge(size)
        return _Value(size, indexed=indexed)

    def _charge(self, size: int) -> None:
        self._work += size
        if self._work > MAX_WORK:
            raise Violation(
                "template-too-costly",
                "These templates could grow their input thousands of times. Use fewer steps.",
            )


def _needs_literal(message: str) -> Violation:
    return Violation("argument-not-allowed", message)
