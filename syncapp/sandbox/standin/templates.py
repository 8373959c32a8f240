"""A small part of Go's template language: fields, literals, calls, pipes, if and range."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from syncapp.sandbox.standin.errors import SyncError, Unsupported
from syncapp.sandbox.standin.template_functions import (
    FUNCTIONS,
    Fetched,
    printed,
    to_bytes,
    to_text,
)

_OPENING = re.compile(r"\s*\{\{-\s|\{\{")
_TOKEN = re.compile(
    r"""(?P<closing>\s-\}\}\s*|\}\})
      | (?P<space>\s)
      | (?P<string>"(?:[^"\\\n]|\\.)*"|`[^`]*`)
      | (?P<number>\d+)
      | (?P<field>(?:\.\w+)+|\.)
      | (?P<variable>\$\w*(?:\.\w+)*)
      | (?P<word>\w+)
      | (?P<mark>[|(),]|:=)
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


@dataclass(frozen=True)
class _Block:
    keyword: str
    variables: list[str]
    pipeline: list[_Command]
    branches: list[list["_Part"]] = field(default_factory=lambda: [[]])  # The second is `else`.


_Part = str | list[_Command] | _Block


def render(name: str, source: str, data: Mapping[str, bytes]) -> bytes:
    """Render the template of the key `name`, or raise `SyncError` with ESO's wording."""
    fetched = Fetched({key: to_text(value) for key, value in data.items()})
    template = _Template(name, source, {"": fetched, "$": fetched})
    stage = "parse"
    try:
        parts = template.parse()
        stage = "execute"
        return to_bytes("".join(template.execute(parts)))
    except SyncError as error:
        raise SyncError(
            f"unable to execute template at key {name}: "
            f"unable to {stage} template at key {name}: template: {error}"
        ) from None


@dataclass(frozen=True)
class _Template:
    name: str
    source: str
    scope: dict[str, Any]  # The variables, and the dot under "".

    def parse(self) -> list[_Part]:
        open_blocks = [_Block("", [], [])]
        position = 0
        while opening := _OPENING.search(self.source, position):
            block = open_blocks[-1]
            block.branches[-1].append(self.source[position : opening.start()])
            tokens = self._tokens_of_action(opening.end())
            position, first = tokens[-1].end(), tokens[0][0]
            if first in ("else", "end") and len(tokens) == 2 and block.keyword:
                if first == "end":
                    open_blocks.pop()
                else:
                    block.branches.append([])
            elif first in ("if", "range"):
                open_blocks.append(self._block(tokens))
                block.branches[-1].append(open_blocks[-1])
            else:
                block.branches[-1].append(self._pipeline(tokens, nested=False))
        if len(open_blocks) > 1:
            raise SyncError(f"{self._line(position)}: unexpected EOF")
        return [*open_blocks[0].branches[0], self.source[position:]]

    def _block(self, tokens: deque[Token]) -> _Block:
        keyword, variables = tokens.popleft()[0], []
        while keyword == "range" and len(tokens) > 2 and tokens[1][0] in (",", ":="):
            variables.append(tokens.popleft()[0])
            tokens.popleft()
        return _Block(keyword, variables, self._pipeline(tokens, nested=False))

    def execute(self, parts: list[_Part]) -> Iterator[str]:
        for part in parts:
            if not isinstance(part, _Block):
                yield part if isinstance(part, str) else printed(self.run(part))
            elif not (value := self.run(part.pipeline)):
                yield from self.execute(part.branches[1] if part.branches[1:] else [])
            elif part.keyword == "if":
                yield from self.execute(part.branches[0])
            elif not isinstance(value, dict):
                raise Unsupported("range works only over a map")
            else:
                for key in sorted(value):
                    names = dict(zip(part.variables[::-1], (value[key], key), strict=False))
                    turn = replace(self, scope=self.scope | names | {"": value[key]})
                    yield from turn.execute(part.branches[0])

    def run(self, pipeline: list[_Command]) -> Any:
        piped: list[Any] = []
        for command in pipeline:
            head, *arguments = command.terms
            if _is_function(head):
                piped = [self._call(command, [*map(self._value, arguments), *piped])]
            elif arguments:  # The field of a value in brackets.
                [name] = arguments
                assert not isinstance(name, list)  # noqa: S101
                piped = [self._field(name, self._value(head))]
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
            if token.lastgroup == "field" and self.source[token.start() - 1] == ")":
                terms[-1] = [_Command([terms[-1], token], start, token.end())]
                continue
            if token.lastgroup == "other" or token[0] in (*_KEYWORDS, ",", ":="):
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
        if term.lastgroup in ("field", "variable"):
            if (name := text.partition(".")[0]) not in self.scope:
                raise SyncError(f'{self._line(term.start())}: undefined variable "{name}"')
            return self._field(term, self.scope[name])
        if text.startswith("`"):
            return text[1:-1]
        try:
            return json.loads(text)
        except ValueError:
            raise Unsupported(
                f"{self._line(term.start())}: {text} is not understood here"
            ) from None

    def _field(self, token: Token, value: Any) -> Any:
        for key in filter(None, token[0].split(".")[1:]):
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
