from django.apps import AppConfig


class InventoryConfig(AppConfig):
    name = "portal.inventory"

    def ready(self) -> None:
        from portal.changes.revocations import unmanaged_holders
        from portal.inventory.revocations import warn_of_unmanaged

        unmanaged_holders.connect(warn_of_unmanaged)
