"""Who may read the audit log, and take evidence away."""

import uuid

from portal.evidence import packs
from portal.evidence.pack_building import build_pack
from portal.evidence.reports import REPORTS
from tests.routes.table import OTHER_OWNER, OWNER, SIGNED_IN, STAFF, Access, form

LOG_READERS = STAFF | OWNER | OTHER_OWNER
READ = {"GET": Access(LOG_READERS)}
MISSING = {"pack_id": uuid.UUID(int=0)}


def prepare(world):
    pack = packs.request_pack(world.portal.actor("payments-owner"), {})
    build_pack(str(pack.id))
    return {"pack_id": pack.id}


ACCESS = {
    "api:event-list": READ,
    "api:event-detail": {"GET": Access(STAFF | OWNER)},
    "api:audit-feed": READ,
    "api:audit-key": {"GET": Access(SIGNED_IN)},
    "api:audit-verification": READ | {"POST": Access(STAFF)},
    "api:pack-list": form(LOG_READERS),
    "api:pack-detail": {"GET": Access(OWNER)},
    "api:pack-download": {"GET": Access(OWNER)},
    "web:audit": READ,
    "web:audit-event": {"GET": Access(STAFF | OWNER)},
    "web:audit-key": {"GET": Access(SIGNED_IN)},
    "web:audit-verify": {"POST": Access(STAFF)},
    "web:audit-packs": form(LOG_READERS),
    "web:audit-pack": {"GET": Access(OWNER)},
    **{f"web:audit-{name}": READ for name, report in REPORTS.items() if report.rows},
    **{
        f"{door}:audit-{name}-{ending}": READ
        for door in ("api", "web")
        for name, report in REPORTS.items()
        for ending in report.formats
    },
}
