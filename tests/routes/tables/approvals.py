"""Who may edit a change, ask for changes, break the glass, and administer."""

import json

from portal.changes import break_glass
from tests.routes.table import ADMIN, APPROVERS, AUTHOR, SIGNED_IN, STAFF, Access, form
from tests.support import documents

PORTAL = {"name": "portal"}
EDITED = documents.administration(groups=[{"name": "edited"}])


def prepare(world):
    portal, editor = world.portal, world.portal.actor("payments-editor")
    portal.apply("admin", documents.environment("prod", 1, breakGlass=[editor.name]))
    for name in ("first", "second"):
        portal.apply("admin", documents.administration(groups=[{"name": name}]))
    waiting, broken = (
        portal.apply(editor.name, documents.mapping(name, to=["prod"])) for name in ("a", "b")
    )
    break_glass.break_glass(editor, broken.id, broken.digest, reason="Now")
    return {"change_id": waiting.id, "digest": waiting.digest, "broken": broken.id}


def _emergency(field):
    return lambda world: {"digest": world.parameters["digest"], field: "Now"}


def _broken(world):
    return {"change_id": world.parameters["broken"]}


def _previewing(world):
    draft = json.dumps(documents.mapping("a", to=["prod"]))
    return {"action": "preview", "base_revision": world.parameters["digest"], "draft": draft}


def _saving(revision):
    return {"action": "save", "base_revision": revision, "draft": json.dumps(EDITED)}


REVIEW = {"POST": Access(APPROVERS | ADMIN, _broken, body={"note": "Fine"})}
ACCESS = {
    "api:change-request": {"POST": Access(APPROVERS, body={"text": "Not yet"})},
    "web:change-request": {"POST": Access(APPROVERS, body={"request": "Not yet"})},
    "api:change-revise": {"POST": Access(AUTHOR, body={"ticket": "OPS-1"})},
    "web:change-revise": form(AUTHOR, body={"ticket": "OPS-1"}),
    "web:change-mapping-edit": form(AUTHOR, {"name": "a"}, _previewing),
    "api:change-break-glass": {"POST": Access(AUTHOR, body=_emergency("reason"))},
    "web:change-break-glass": {"POST": Access(AUTHOR, body=_emergency("emergency"))},
    "api:change-review": REVIEW,
    "web:change-review": REVIEW,
    "api:administration-list": {"GET": Access(SIGNED_IN)},
    "api:administration-detail": {
        "GET": Access(STAFF, PORTAL),
        "PUT": Access(ADMIN, PORTAL, body=EDITED),
        "DELETE": Access(ADMIN, PORTAL),
    },
    "api:administration-revisions": {"GET": Access(STAFF, PORTAL)},
    "api:administration-revision": {"GET": Access(STAFF, PORTAL)},
    "api:administration-rollback": {"POST": Access(ADMIN, PORTAL, body={"revision": 1})},
    "web:administrations": {"GET": Access(STAFF)},
    "web:administration": {"GET": Access(STAFF, PORTAL)},
    "web:administration-new": {
        "GET": Access(ADMIN),
        "POST": Access(ADMIN, body=_saving(0), status=409),
    },
    "web:administration-edit": form(ADMIN, PORTAL, _saving(2)),
    "web:administration-remove": form(ADMIN, PORTAL),
    "web:administration-revisions": {"GET": Access(STAFF, PORTAL)},
    "web:administration-rollback": form(ADMIN, PORTAL),
}
