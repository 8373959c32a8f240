"""Checks Go templates, which run inside the operator that all tenants share.

Only functions that reshape their input pass. Those can still be chained until the output
doubles many times over, so every expression also gets a worst-case size, in multiples of one
fetched value, and the templates of a mapping share one budget.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from portal.documents.problems import Violation, did_you_mean
from portal.policy import template_functions
from portal.policy.template_functions import FIXED_COSTS, FUNCTIONS, needs_other_arguments
from portal.policy.template_tokens import Token, actions, needs_index, syntax_error

MAX_CHARACTERS = 65_536
MAX_WORK = 5_000
MAX_NESTING = 16
MAX_INDENT = template_functions.MAX_INDENT

# A loop's own text is repeated for each key, however short the values are. So it is counted in
# small pieces, and all work in a loop costs more.
_LOOP_COST, _LOOP_PIECE = 10, 16
_MOST_WORK_ON_A_NAME = 100


@dataclass(frozen=True, slots=True)
class _Value:
    size: int = 1
    literal: Token | None = None
    is_root: bool = False  # The map of fetched keys, whose fields are known.
    indexed: frozenset[str] = frozenset()  # The keys that `index` read to make it.
    is_of_one_turn: bool = False  # It was set inside the loop.


class TemplateChecker:
    """Checks the templates of one mapping. `keys` is None where they are not all known."""

    def __init__(self, keys: Collection[str] | None) -> None:
        self._keys = keys
        self._characters = 0
        self._work = 0
        self._variables: dict[str, _Value] = {}
        self._dots: list[_Value] = []
        self._tokens: list[Token] = []
        self._read: set[str] = set()
        self._tested: set[str] = set()
        self._loop = 0  # The depth of the open range's block, if there is one.
        self._may_loop = True

    @classmethod
    def growth_of_name(cls, template: str) -> int:
        """Check a rewrite's template, which runs for each key and gets its name as `.value`."""
        checker = cls({"value"})
        try:
            checker._check(template, may_loop=False)
        except Violation as violation:
            if violation.code == "undeclared-key":
                raise Violation("undeclared-key", "Here a template has only .value.") from None
            raise
        if checker._work > _MOST_WORK_ON_A_NAME:
            raise Violation("template-too-costly", "This runs for every key. Use fewer steps.")
        return checker._work + len(template) // _LOOP_PIECE + 1

    @property
    def needed_keys(self) -> set[str]:
        """Those that the template last checked reads, and has no default or condition for."""
        return self._read - self._tested

    def check(self, template: str) -> None:
        self._check(template, may_loop=True)

    def _check(self, template: str, *, may_loop: bool) -> None:
        self._read, self._tested, self._loop, self._may_loop = set(), set(), 0, may_loop
        self._characters += len(template)
        if self._characters > MAX_CHARACTERS:
            raise Violation(
                "too-large", f"A mapping's templates hold at most {MAX_CHARACTERS:,} characters."
            )
        self._variables = {"$": _Value(is_root=True)}
        self._dots = [_Value(is_root=True)]
        for text, tokens in actions(template):
            if self._loop:
                self._charge(text // _LOOP_PIECE)
            self._tokens = tokens[::-1]
            self._action()
            if self._tokens:
                raise syntax_error(
                    "An action has something left over. Check its brackets and pipes."
                )
        if len(self._dots) > 1:
            raise syntax_error("An if, a with or a range lacks its {{ end }}.")
        for key in sorted(self.needed_keys):
            self._require_key(key)

    def _take(self, text: str) -> bool:
        if found := bool(self._tokens) and self._tokens[-1].text == text:
            self._tokens.pop()
        return found

    def _starts_with_variable(self, *followers: str) -> bool:
        kinds = [token.kind for token in self._tokens[-2:]]
        return kinds[1:] == ["variable"] and kinds[0] in followers

    def _action(self) -> None:
        closes, continues = self._take("end"), self._take("else")
        if closes or continues:
            if len(self._dots) == 1 or (closes and continues):
                raise syntax_error("An else or an end has no if, with or range before it.")
            self._loop = 0 if len(self._dots) == self._loop else self._loop
            self._dots.pop()
            if closes:
                return
        if self._loop and (self._take("break") or self._take("continue")):
            return
        if not continues and self._take("range"):
            self._range()
        elif self._take("with"):
            self._dots.append(replace(self._pipeline(depth=0), is_of_one_turn=bool(self._loop)))
            self._tested |= self._dots[-1].indexed
        elif self._take("if"):
            self._tested.update(self._pipeline(depth=0).indexed)
            self._dots.append(self._dots[-1])
        elif continues:
            self._dots.append(self._dots[-1])
        else:
            self._charge(self._pipeline(depth=0).size)
        if len(self._dots) > MAX_NESTING:
            raise syntax_error(f"Blocks nest at most {MAX_NESTING} deep.")

    def _range(self) -> None:
        names, mark = list[str](), ","
        while mark == "," and len(names) < 2 and self._starts_with_variable("comma", "assign"):
            names.append(self._tokens.pop().text)
            mark = self._tokens.pop().text
        is_declared = not names or mark == ":="
        if not (self._may_loop and is_declared and self._command(0, []).is_root) or self._tokens:
            raise Violation(
                "function-not-allowed",
                "'range' is allowed once in a template, and only over the fetched keys, as in "
                "{{ range $key, $value := . }}.",
            )
        item = _Value(is_of_one_turn=True)
        for name in names:
            self._set(name, item, is_new=True)
        self._dots.append(item)
        self._loop, self._may_loop = len(self._dots), False

    def _set(self, name: str, value: _Value, *, is_new: bool) -> None:
        # Which branch runs is not known, so a variable keeps its largest size. One that hides
        # another may end before the loop does, so it stays an outer one.
        earlier = self._variables.get(name)
        is_of_one_turn = earlier.is_of_one_turn if earlier else value.is_of_one_turn
        if self._loop and not is_new and not is_of_one_turn:
            message = f"In a range, {name[:40]} could double at every key. Print each part instead."
            raise Violation("template-too-costly", message)
        size = max(value.size, (earlier or value).size)
        self._variables[name] = _Value(size, indexed=value.indexed, is_of_one_turn=is_of_one_turn)

    def _pipeline(self, depth: int) -> _Value:
        if depth > MAX_NESTING:
            raise syntax_error(f"Brackets nest at most {MAX_NESTING} deep.")
        name, is_new = None, True
        if self._starts_with_variable("assign"):
            name = self._tokens.pop().text
            if not (is_new := self._tokens.pop().text == ":="):
                self._variable(name)
        value = self._command(depth, piped=[])
        while self._take("|"):
            value = self._command(depth, piped=[value])
        if name:
            self._set(name, replace(value, is_of_one_turn=bool(self._loop)), is_new=is_new)
        return value

    def _command(self, depth: int, piped: list[_Value]) -> _Value:
        function = self._function() if self._tokens and self._is_function() else None
        arguments = []
        while self._tokens and self._tokens[-1].kind not in ("pipe", "shut"):
            arguments.append(self._operand(depth))
        if function:
            return self._call(function, arguments + piped)
        if len(arguments) != 1 or piped:
            raise syntax_error("Expected one value, or a function and its arguments.")
        return arguments[0]

    def _is_function(self) -> bool:
        token = self._tokens[-1]
        return token.kind == "word" and token.text not in ("true", "false", "nil")

    def _function(self) -> str:
        name = self._tokens.pop().text
        if name not in FUNCTIONS:
            raise template_functions.not_allowed(name)
        return name

    def _operand(self, depth: int) -> _Value:
        if self._is_function():
            raise syntax_error(f"Put the call of '{self._function()}' in brackets.")
        token = self._tokens.pop()
        if token.kind == "open":
            value = self._pipeline(depth + 1)
            if not self._tokens or self._tokens.pop().kind != "shut":
                raise syntax_error("A bracket is not closed.")
            return _Value(value.size, indexed=value.indexed)
        if token.kind in ("field", "variable"):
            name, _, fields = token.text.partition(".")
            base = self._variable(name) if name else self._dots[-1]
            if fields and base.is_root:
                if "." in fields and fields in (self._keys or ()):
                    raise needs_index(fields)
                self._require_key(fields.partition(".")[0])
            turns = 1 if base.is_of_one_turn else self._turns(f"'{token.text[:40]}'")
            is_root = base.is_root and not fields
            return _Value(base.size * turns, is_root=is_root, indexed=base.indexed)
        if token.kind in ("assign", "comma"):
            raise syntax_error("Assign to a variable, as in {{ $name := .key }}.")
        return _Value(1 + len(token.text) // (_LOOP_PIECE if self._loop else 1024), literal=token)

    def _variable(self, name: str) -> _Value:
        if name not in self._variables:
            raise syntax_error(f"The variable {name[:40]} is used before := sets it.")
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
        literals = [a.literal.text if a.literal else "" for a in arguments]
        growth = template_functions.growth_of(function, literals)
        indexed = frozenset(key for argument in arguments for key in argument.indexed)
        if function == "index" and "".join(literals[1:2]).startswith('"') and arguments[0].is_root:
            self._read.add(literals[1][1:-1])
            indexed |= {literals[1][1:-1]}
        elif function in template_functions.TESTS:
            self._tested |= indexed
        elif function in template_functions.NEED_A_DICT and any(a.is_root for a in arguments):
            key = next((text for text in literals if 2 < len(text) < 256), '"KEY"')
            raise needs_other_arguments(
                f"In ESO, {function} fails on the fetched keys. Write index . {key}, which is "
                f"empty for a missing one, or give {function} (. | toJson | fromJson)."
            )
        elif function == "replace":
            arguments = arguments[2:]
        size = growth * max(sum(argument.size for argument in arguments), 1)
        self._charge(size)
        if function in FIXED_COSTS:
            self._charge(FIXED_COSTS[function] * self._turns(f"'{function}'"), is_exact=True)
        return _Value(size, indexed=indexed)

    def _turns(self, what: str) -> int:
        """Return how often the present action runs, where that multiplies its whole cost."""
        if not self._loop:
            return 1
        if self._keys is None:
            raise Violation(
                "template-too-costly",
                f"{what} would be repeated for each key that dataFrom brings, without a bound. "
                "Move it out of the range, or name the keys under data.",
            )
        return len(self._keys)

    def _charge(self, size: int, *, is_exact: bool = False) -> None:
        self._work += size * (_LOOP_COST if self._loop and not is_exact else 1)
        if self._work > MAX_WORK:
            raise Violation(
                "template-too-costly",
                "These templates could grow their input thousands of times. Use fewer steps.",
            )
