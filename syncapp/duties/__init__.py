"""The background work of each part of the portal."""

from syncapp.duties import accounts, catalogue, changes, evidence, inventory, notifications, posture

DUTIES = [
    *accounts.DUTIES,
    *catalogue.DUTIES,
    *changes.DUTIES,
    *evidence.DUTIES,
    *inventory.DUTIES,
    *notifications.DUTIES,
    *posture.DUTIES,
]
