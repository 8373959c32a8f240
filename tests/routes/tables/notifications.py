"""Who may use the routes of channels, the notification log and mail preferences."""

import uuid

from portal.notifications import outbox
from tests.notifications.support import add_channel
from tests.routes.table import ADMIN, OTHER_OWNER, OWNER, SIGNED_IN, STAFF, Access, form

MANAGERS = OWNER | ADMIN
READERS = OWNER | STAFF
MISSING = {"channel_id": uuid.UUID(int=0), "message_id": uuid.UUID(int=0)}

_SETTINGS = {"name": "Renamed", "topics": ["drift"]}


def prepare(world):
    channel, _ = add_channel(world.portal, "https://localhost:1/ledger", "payments", name="ledger")
    message = outbox.send_test(world.portal.actor("admin"), channel.id)
    return {"channel_id": channel.id, "message_id": message.id}


def _new(world):
    place = {"tenant": world.parameters["tenant"], "kind": "email", "destination": "a@b.example"}
    return _SETTINGS | place


ACCESS = {
    "api:channel-list": {"GET": Access(SIGNED_IN), "POST": Access(MANAGERS, body=_new)},
    "api:channel-detail": {
        "GET": Access(READERS),
        "PUT": Access(MANAGERS, body=_SETTINGS),
        "DELETE": Access(MANAGERS),
    },
    "api:channel-test": {"POST": Access(MANAGERS)},
    "api:channel-rotate-key": {"POST": Access(MANAGERS)},
    "api:notification-list": {"GET": Access(SIGNED_IN)},
    "api:notification-detail": {"GET": Access(READERS)},
    "api:notification-retry": {"POST": Access(MANAGERS)},
    "api:mail-preferences": {
        "GET": Access(SIGNED_IN),
        "PUT": Access(SIGNED_IN, body={"muted": ["drift"]}),
    },
    "api:webhook-networks": {
        "GET": Access(STAFF),
        "PUT": Access(ADMIN, body={"networks": ["127.0.0.1"]}),
    },
    "web:notifications": form(SIGNED_IN),
    "web:webhook-networks": {
        "GET": Access(STAFF),
        "POST": Access(ADMIN, body={"networks": "127.0.0.1"}),
    },
    "web:notification-log": {"GET": Access(SIGNED_IN)},
    "web:notification-retry": {"POST": Access(MANAGERS)},
    "web:channels": {"GET": Access(SIGNED_IN)},
    "web:channel-new": {"GET": Access(MANAGERS | OTHER_OWNER), "POST": Access(MANAGERS, body=_new)},
    "web:channel": {"GET": Access(READERS), "POST": Access(MANAGERS, body=_SETTINGS)},
    "web:channel-test": {"POST": Access(MANAGERS)},
    "web:channel-rotate-key": {"POST": Access(MANAGERS)},
    "web:channel-remove": {"POST": Access(MANAGERS)},
}
