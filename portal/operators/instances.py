"""An instance of the External Secrets Operator, and which deliveries it serves."""

from dataclasses import dataclass

DEFAULT_CLASS = "default"


@dataclass(frozen=True, slots=True, kw_only=True)
class Instance:
    namespace: str
    name: str
    version: str = ""
    controller_class: str = DEFAULT_CLASS
    scope: str = ""  # The one namespace that it watches, if not all.
    cluster_stores: bool = True
    running: bool = True

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def serves(self, namespace: str, store_kind: str, store_class: str) -> bool:
        """A store without a class is served by every instance, whichever class that has."""
        return (
            self.scope in ("", namespace)
            and (self.cluster_stores or store_kind != "ClusterSecretStore")
            and store_class in ("", self.controller_class)
        )
