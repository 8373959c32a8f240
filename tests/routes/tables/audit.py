"""Who may read the audit log."""

from tests.routes.table import (
    OTHER_OWNER,
    OWNER,
    STAFF,
    Access,
)

ACCESS = {
    "api:event-list": {"GET": Access(STAFF | OWNER | OTHER_OWNER)},
    "api:event-detail": {"GET": Access(STAFF | OWNER)},
    "web:audit": {"GET": Access(STAFF | OWNER | OTHER_OWNER)},
    "web:audit-event": {"GET": Access(STAFF | OWNER)},
}
