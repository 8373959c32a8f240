"""Who may read and write operator profiles."""

import json

from tests.operators.support import profile
from tests.routes.table import ADMIN, SIGNED_IN, STAFF, Access, form

MAIN = {"name": "main"}
EDITED = profile(concurrent=3)


def prepare(world):
    for concurrent in (1, 2):
        world.portal.apply("admin", profile(concurrent=concurrent))
    return {}


def _saving(document, revision):
    return {"action": "save", "base_revision": revision, "draft": json.dumps(document)}


ACCESS = {
    "api:operatorprofile-list": {"GET": Access(SIGNED_IN)},
    "api:operatorprofile-detail": {
        "GET": Access(STAFF, MAIN),
        "PUT": Access(ADMIN, MAIN, body=EDITED),
        "DELETE": Access(ADMIN, MAIN),
    },
    "api:operatorprofile-installation": {"GET": Access(STAFF, MAIN)},
    "api:operatorprofile-revisions": {"GET": Access(STAFF, MAIN)},
    "api:operatorprofile-revision": {"GET": Access(STAFF, MAIN)},
    "api:operatorprofile-rollback": {"POST": Access(ADMIN, MAIN, body={"revision": 1})},
    "web:operatorprofiles": {"GET": Access(STAFF)},
    "web:operatorprofile": {"GET": Access(STAFF, MAIN)},
    "web:operatorprofile-file": {"GET": Access(STAFF, MAIN | {"file": "main.tf"})},
    "web:operatorprofile-new": form(ADMIN, body=_saving(profile("other"), 0)),
    "web:operatorprofile-edit": form(ADMIN, MAIN, _saving(EDITED, 2)),
    "web:operatorprofile-remove": form(ADMIN, MAIN),
    "web:operatorprofile-revisions": {"GET": Access(STAFF, MAIN)},
    "web:operatorprofile-rollback": form(ADMIN, MAIN),
}
