"""Where a mapping is delivered, and the variables that say so in a key."""

from dataclasses import dataclass

WHOLE_STORE = "*"
# No key holds a '*', so `PATH*` can stand for everything that a find matches below PATH.
FIND_SUFFIX = "*"
VARIABLES = ("${environment}", "${cluster}", "${namespace}")


@dataclass(frozen=True, slots=True)
class Place:
    """One namespace of one cluster."""

    environment: str
    cluster: str
    namespace: str

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        return (
            text.replace("${environment}", self.environment)
            .replace("${cluster}", self.cluster)
            .replace("${namespace}", self.namespace)
        )
