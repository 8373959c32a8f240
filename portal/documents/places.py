"""Where a mapping is delivered, and the variables that say so in a key."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

WHOLE_STORE = "*"
WILDCARD = "*"  # Ends a granted key or name that stands for all which start with it.
# No key holds a '*', so `PATH*` can stand for everything that a find matches below PATH.
FIND_SUFFIX = "*"
VARIABLES = ("${environment}", "${cluster}", "${namespace}")
LABEL_VARIABLE = re.compile(r"\$\{labels\.([-\w./]{1,317})\}", re.ASCII)
ANY_VARIABLE = re.compile(
    r"\$\{(?:environment|cluster|namespace|labels\.[-\w./]{1,317})\}", re.ASCII
)


def variables_of(texts: Iterable[str]) -> set[str]:
    return {name for text in texts if "$" in text for name in ANY_VARIABLE.findall(text)}


def with_labels(text: str, labels: Mapping[str, str]) -> str:
    """An empty label counts as missing: `${labels.team}*` must not become the whole store."""
    return LABEL_VARIABLE.sub(lambda found: labels.get(found[1]) or found[0], text)


@dataclass(frozen=True, slots=True)
class Place:
    """One namespace of one cluster."""

    environment: str
    cluster: str
    namespace: str
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)  # The cluster's.

    def as_far_as(self, variables: Collection[str]) -> "Place":
        """Return a key that is equal for places which give these variables the same values."""
        labels = (with_labels(v, self.labels) for v in sorted(variables) if v not in VARIABLES)
        return Place(
            self.environment,
            self.cluster if "${cluster}" in variables else " ".join(labels),
            self.namespace if "${namespace}" in variables else "",
        )

    def missing_labels(self, variables: Iterable[str]) -> list[str]:
        names = (name for text in variables for name in LABEL_VARIABLE.findall(text))
        return sorted(name for name in names if not self.labels.get(name))

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        return (
            with_labels(text, self.labels)
            .replace("${environment}", self.environment)
            .replace("${cluster}", self.cluster)
            .replace("${namespace}", self.namespace)
        )
