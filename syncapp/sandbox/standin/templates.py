"""A small part of Go's template language: fields, literals, calls, pipes and parentheses."""

import json
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from syncapp.sandbox.standin.errors import SyncError, Unsupported
from syncapp.sandbox.standin.template_functions import FUNCTIONS, printed, to_bytes, to_text

_OPENING = re.compile(r"\s*\{\{-\s|\{\{")
_TOKEN = re.compile(
    r"""(?P<closing>\s-\}\}\s*|\}\})
      | (?P<space>\s)
      | (?P<string>"(?:[^"\\\n]|\\.)*"|`[^`]*`)
      | (?P<number>\d+)
      | (?P<field>(?:\.\w+)+|\.)
      | (?P<word>\w+)
      | (?P<mark>[|()])
      | (?P<other>.)""",
    re.VERBOSE,
)
_KEYWORDS = {"if", "else", "end", "with", "range", "define", "template", "block"}

Token = re.Match[str]


@dataclass(frozen=True)
class _Command:
    """A function with its arguments, or a lone value. A list stands for a nested pipeline."""

    terms: list["Token | list[_Command]"]
    start: int
    end: int


def render(name: str, source: str, data: Mapping[str, bytes]) -> bytes:
    """Render the template of the key `name`, or raise `SyncError` with ESO's wording."""
    template = _Template(name, source, {key: to_text(value) for key, value in data.items()})
    stage = "parse"
    try:
        parts = template.parse()
        stage = "execute"
        return to_bytes(
            "".join(
                part if isinstance(part, str) else printed(template.run(part)) for part in parts
            )
        )
    except SyncError as error:
        raise SyncError(
            f"unable to execute template at key {name}: "
            f"unable to {stage} template at key {name}: template: {error}"
        ) from None


@dataclass(frozen=True)
class _Template:
    name: str
    source: str
    data: dict[str, str]

    def parse(self) -> list[str | list[_Command]]:
        parts: list[str | list[_Command]] = []
        position = 0
        while opening := _OPENING.search(self.source, position):
            parts.append(self.source[position : opening.start()])
            tokens = self._tokens_of_action(opening.end())
            position = tokens[-1].end()
            parts.append(self._pipeline(tokens, nested=False))
        return [*parts, self.source[position:]]

    def run(self, pipeline: list[_Command]) -> Any:
        piped: list[Any] = []
        for command in pipeline:
            head, *arguments = command.terms
            if _is_function(head):
                piped = [self._call(command, [*map(self._value, arguments), *piped])]
            else:
                piped = [self._value(head)]
        return piped[0]

    def _tokens_of_action(self, start: int) -> deque[Token]:
        tokens: deque[Token] = deque()
        for token in _TOKEN.finditer(self.source, start):
            if token.lastgroup != "space":
                tokens.append(token)
            if token.lastgroup == "closing":
                return tokens
        raise SyncError(f"{self._line(start)}: unclosed action")

    def _pipeline(self, tokens: deque[Token], *, nested: bool) -> list[_Command]:
        commands = [self._command(tokens, piped=False)]
        while (token := tokens.popleft())[0] == "|":
            commands.append(self._command(tokens, piped=True))
        if (token[0] == ")") != nested:
            raise SyncError(f"{self._line(token.start())}: unbalanced parentheses")
        return commands

    def _command(self, tokens: deque[Token], *, piped: bool) -> _Command:
        terms: list[Token | list[_Command]] = []
        start = tokens[0].start()
        line = self._line(start)
        while tokens[0][0] not in ("|", ")") and tokens[0].lastgroup != "closing":
            token = tokens.popleft()
            follows_parenthesis = self.source[token.start() - 1] == ")"
            if token.lastgroup == "other" or token[0] in _KEYWORDS or follows_parenthesis:
                raise Unsupported(f'{line}: "{token[0]}" is not understood here')
            if token.lastgroup == "word" and token[0] not in FUNCTIONS:
                raise Unsupported(f'{line}: function "{token[0]}" not defined')
            terms.append(self._pipeline(tokens, nested=True) if token[0] == "(" else token)
        if not terms:
            raise SyncError(f"{line}: missing value for command")
        if (piped or len(terms) > 1) and not _is_function(terms[0]):
            raise SyncError(f"{line}: can't give argument to non-function")
        return _Command(terms, start, tokens[0].start())

    def _call(self, command: _Command, arguments: list[Any]) -> Any:
        text = self.source[command.start : command.end].strip()
        function = re.split(r"\W", text)[0]
        try:
            return FUNCTIONS[function](*arguments)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise self._failure(command.start, text, f"error calling {function}: {error}") from None

    def _value(self, term: Token | list[_Command]) -> Any:
        if isinstance(term, list):
            return self.run(term)
        text = term[0]
        if term.lastgroup == "field":
            return self._field(term)
        if text.startswith("`"):
            return text[1:-1]
        try:
            return json.loads(text)
        except ValueError:
            raise Unsupported(
                f"{self._line(term.start())}: {text} is not understood here"
            ) from None

    def _field(self, token: Token) -> Any:
        value: Any = self.data
        for key in filter(None, token[0].split(".")):
            if not isinstance(value, dict):
                raise self._failure(token.start(), token[0], f"can't evaluate field {key}")
            if key not in value:
                raise self._failure(token.start(), token[0], f'map has no entry for key "{key}"')
            value = value[key]
        return value

    def _failure(self, position: int, text: str, problem: str) -> SyncError:
        column = position - self.source.rfind("\n", 0, position) - 1
        place = f"{self._line(position)}:{column}"
        return SyncError(f'{place}: executing "{self.name}" at <{text}>: {problem}')

    def _line(self, position: int) -> str:
        line = self.source.count("\n", 0, position) + 1
        return f"{self.name}:{line}"


def _is_function(term: Token | list[_Command]) -> bool:
    return not isinstance(term, list) and term.lastgroup == "word"
