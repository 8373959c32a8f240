"""How the portal lists a backend's names and versions."""

from portal.manifests.fields import Duration, Schema


class CatalogueSettings(Schema):
    interval: Duration = "15m"

    @property
    def submitted_credential(self) -> str | None:
        return None

    @property
    def needs_credential(self) -> bool:
        return False
