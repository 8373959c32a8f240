"""Finds grants that reach a common name, without comparing every pair."""

import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from portal.documents.places import LABEL_VARIABLE
from portal.documents.platform import BackendGrant, TenantSpec
from portal.policy.grants import namespace_patterns
from portal.providers import PROVIDERS
from portal.providers.base import ProviderName

Owner = TypeVar("Owner")

# A pattern matches every name that starts with it. In it, ANY stands for a run of the
# characters of a cluster's or namespace's name, and END closes it against longer names.
ANY = "\x01"
END = "\x00"
_ANY_LABEL = "\x02"
_RUNS = {
    ANY: frozenset(string.ascii_lowercase + string.digits + "-"),
    _ANY_LABEL: frozenset(string.ascii_letters + string.digits + "-_."),
}


@dataclass(eq=False)
class _Node(Generic[Owner]):
    repeats: frozenset[str] = frozenset()
    children: dict[str, "_Node[Owner]"] = field(default_factory=dict)
    owners: list[Owner] = field(default_factory=list)


class PatternIndex(Generic[Owner]):
    """A trie of patterns, searched with another pattern."""

    def __init__(self) -> None:
        self._root: _Node[Owner] = _Node()

    def add(self, pattern: str, owner: Owner) -> None:
        node = self._root
        for character in pattern:
            if character not in node.children:
                node.children[character] = _Node(repeats=_RUNS.get(character, frozenset()))
            node = node.children[character]
        node.owners.append(owner)

    def overlapping(self, pattern: str) -> Iterator[Owner]:
        """Yield, perhaps more than once, the owner of each pattern that shares a name with this."""
        pending = [(self._root, 0)]
        visited = set()
        while pending:
            state = pending.pop()
            if state not in visited:
                visited.add(state)
                yield from state[0].owners
                pending.extend(self._steps(*state, pattern))

    @staticmethod
    def _steps(node: _Node[Owner], at: int, pattern: str) -> Iterator[tuple[_Node[Owner], int]]:
        if at == len(pattern):
            yield from ((child, at) for child in node.children.values())
            return
        character = pattern[at]
        yield from ((node.children[run], at) for run in _RUNS if run in node.children)
        if run := _RUNS.get(character):
            yield node, at + 1
            yield from ((child, at) for c, child in node.children.items() if c in run)
            return
        if character in node.children:
            yield node.children[character], at + 1
        if character in node.repeats:
            yield node, at + 1


def namespace_pattern(name: str) -> str:
    return name[:-1] if name.endswith("*") else name + END


def key_patterns(
    tenant: TenantSpec, grant: BackendGrant, provider: ProviderName, environment: str
) -> Iterator[tuple[str, str]]:
    """Yield each granted prefix or key with a pattern for what it reaches in an environment."""
    namespaces = [name.replace("*", ANY) for name in namespace_patterns(tenant, environment)]
    if not grant.applies_in(environment):
        return
    for granted, key, is_start in grant.entries:
        pattern = PROVIDERS[provider].comparable(LABEL_VARIABLE.sub(_ANY_LABEL, key))
        pattern += "" if is_start else END
        pattern = pattern.replace("${environment}", environment).replace("${cluster}", ANY)
        if "${namespace}" in pattern:
            yield from ((granted, pattern.replace("${namespace}", name)) for name in namespaces)
        else:
            yield granted, pattern


def located(provider: ProviderName, key_space: str, pattern: str) -> Iterator[tuple[str, str]]:
    """Yield key spaces with patterns of names, for a pattern that may spell an ARN."""
    key, is_start = pattern.removesuffix(END), not pattern.endswith(END)
    for at in PROVIDERS[provider].locations(key, key_space, is_start=is_start):
        yield at.key_space, at.name + ("" if at.is_start else END)
