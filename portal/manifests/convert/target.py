"""What a manifest cannot say: whose mapping it becomes, and where that goes."""

from dataclasses import dataclass, replace

from portal.manifests.platform import Provider, Route


@dataclass(frozen=True, slots=True)
class Target:
    tenant: str
    backend: str
    environment: str
    namespace: str | None = None  # For an object that names none.
    cluster: str | None = None
    provider: Provider | None = None
    mount: str | None = None
    kv_version: str | None = None
    store: str | None = None  # Which of the input's stores the backend stands for.

    def on(self, route: Route) -> "Target":
        """Add what the portal knows about the backend."""
        if route.vault is None:
            return replace(self, provider=route.provider)
        version = route.vault.version or "v2"
        return replace(self, provider=route.provider, mount=route.vault.mount, kv_version=version)
