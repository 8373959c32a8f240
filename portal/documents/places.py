"""Where a mapping is delivered, and the variables that say so in a key."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

WHOLE_STORE = "*"
WILDCARD = "*"  # Ends a granted key that stands for all which start with it.
# No key holds a '*', so `PATH*` can stand for everything that a find matches below PATH.
FIND_SUFFIX = "*"
VARIABLES = ("${environment}", "${cluster}", "${namespace}")


def variables_of(texts: Iterable[str]) -> set[str]:
    return {name for text in texts if "$" in text for name in VARIABLES if name in text}


@dataclass(frozen=True, slots=True)
class Place:
    """One namespace of one cluster."""

    environment: str
    cluster: str
    namespace: str

    def as_far_as(self, variables: Container[str]) -> "Place":
        """Leave out the cluster and the namespace, unless they are among the variables."""
        return Place(
            self.environment,
            self.cluster if "${cluster}" in variables else "",
            self.namespace if "${namespace}" in variables else "",
        )

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        return (
            text.replace("${environment}", self.environment)
            .replace("${cluster}", self.cluster)
            .replace("${namespace}", self.namespace)
        )
