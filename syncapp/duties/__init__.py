"""The background work of each part of the portal."""

from syncapp.duties import (
    accounts,
    catalogue,
    changes,
    evidence,
    inventory,
    notifications,
    operations,
    posture,
)

DUTIES = [
    *accounts.DUTIES,
    *catalogue.DUTIES,
    *changes.DUTIES,
    *evidence.DUTIES,
    *inventory.DUTIES,
    *notifications.DUTIES,
    *operations.DUTIES,
    *posture.DUTIES,
]
