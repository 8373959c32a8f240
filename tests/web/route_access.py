"""Who may use each page. tests/routes/table.py has the format."""

import json

from django.contrib.auth.tokens import default_token_generator
from django.utils.http import urlsafe_base64_encode

from portal.changes.queries import record_for
from portal.manifests.fields import Ref
from tests.routes.table import (
    ADMIN,
    ANYONE,
    APPROVERS,
    AUTHOR,
    EDITORS,
    MEMBERS_OF_ANY_TENANT,
    OTHER_OWNER,
    OWNER,
    READERS,
    SIGNED_IN,
    STAFF,
    Access,
)
from tests.support import documents

FLEET_READERS = MEMBERS_OF_ANY_TENANT | STAFF
CLUSTER = {"name": "dev-1"}
TENANT = {"name": "payments"}
LIST = {"GET": Access(SIGNED_IN)}


def _form(allowed, path=None, body=None, status=None):
    path = path or {}
    return {
        "GET": Access(allowed, path, status=status),
        "POST": Access(allowed, path, body=body or {}, status=status),
    }


def _saving(document, revision=0):
    return {"action": "save", "base_revision": revision, "draft": json.dumps(document)}


def _document_routes(kind, path, editors, history, *, also_edit=frozenset(), in_use=False):
    def stored_document(world):
        name = path.get("name", "ledger-db")
        ref = Ref(kind.title(), name, "payments" if kind == "mapping" else "")
        record = record_for(world.portal.actor("admin"), ref)
        return _saving(record.document, record.revision)

    return {
        f"web:{kind}-edit": _form(editors | also_edit, path, stored_document),
        f"web:{kind}-remove": _form(editors, path, status=409 if in_use else None),
        f"web:{kind}-revisions": {"GET": Access(history, path)},
        f"web:{kind}-rollback": _form(editors | also_edit, path),
    }


def _fleet_routes(kind, name, new, *, in_use=False):
    return {
        f"web:{kind}s": LIST,
        f"web:{kind}": {"GET": Access(FLEET_READERS, {"name": name})},
        f"web:{kind}-new": _form(ADMIN, body=_saving(new)),
        **_document_routes(kind, {"name": name}, ADMIN, STAFF, in_use=in_use),
    }


def _password_link(world):
    user = world.portal.user("stranger")
    return {
        "uidb64": urlsafe_base64_encode(str(user.id).encode()),
        "token": default_token_generator.make_token(user),
    }


def _ticked(world):
    return {"mapping": "{tenant}/{name}".format(**world.parameters)}


ACCESS = {
    "web:overview": LIST,
    "web:sign-in": _form(ANYONE),
    "web:sign-out": {"POST": Access(SIGNED_IN, status=302)},
    "web:set-password": _form(ANYONE, _password_link),
    "web:password": _form(SIGNED_IN),
    "web:mappings": LIST,
    "web:mappings-refresh": {"POST": Access(EDITORS | ADMIN, body=_ticked)},
    "web:mapping-choose-tenant": LIST,
    "web:mapping-new": _form(EDITORS, body=_saving(documents.mapping("new"))),
    "web:mapping": {"GET": Access(READERS)},
    "web:mapping-manifest": {"GET": Access(READERS)},
    "web:mapping-refresh": {"POST": Access(EDITORS | ADMIN)},
    **_document_routes("mapping", {}, EDITORS, READERS),
    "web:deliveries": LIST,
    "web:delivery": {"GET": Access(READERS)},
    "web:delivery-refresh": {"POST": Access(EDITORS | ADMIN)},
    "web:delivery-overwrite": {"POST": Access(ADMIN, status=409)},
    "web:delivery-end": _form(ADMIN, status=409),
    "web:retained-copies": LIST,
    "web:held-objects": {"GET": Access(STAFF)},
    "web:held-object-remove": _form(ADMIN),
    "web:inbox": LIST,
    "web:changes": LIST,
    "web:change": {"GET": Access(READERS)},
    "web:change-approve": {"POST": Access(APPROVERS, body=lambda world: {"digest": world.digest})},
    "web:change-reject": {"POST": Access(APPROVERS)},
    "web:change-withdraw": {"POST": Access(AUTHOR)},
    "web:change-comment": {"POST": Access(EDITORS | ADMIN, body={"text": "Why?"})},
    "web:installation-pause": {"POST": Access(ADMIN)},
    **_fleet_routes("environment", "dev", documents.environment("test"), in_use=True),
    **_fleet_routes("backend", "vault", documents.backend("other"), in_use=True),
    **_fleet_routes("cluster", "dev-1", documents.cluster("dev-2")),
    "web:cluster-refresh": {"POST": Access(ADMIN, CLUSTER)},
    "web:cluster-pause": {"POST": Access(ADMIN, CLUSTER)},
    "web:cluster-abandon": {"POST": Access(ADMIN, CLUSTER, status=409)},
    "web:tenants": LIST,
    "web:tenant": {"GET": Access(READERS, TENANT)},
    "web:tenant-new": _form(ADMIN, body=_saving(documents.tenant("new", members=[]))),
    "web:tenant-pause": {"POST": Access(ADMIN, TENANT)},
    **_document_routes("tenant", TENANT, ADMIN, READERS, also_edit=OWNER),
    "web:users": {"GET": Access(STAFF)},
    "web:user-new": _form(ADMIN, body={"name": "new"}),
    "web:user": {"GET": Access(STAFF)},
    "web:user-roles": {"POST": Access(ADMIN, body={"roles": "auditor"})},
    "web:user-password-link": {"POST": Access(ADMIN, status=403)},
    "web:tokens": _form(SIGNED_IN, body={"label": "Pipeline"}),
    "web:token-revoke": {"POST": Access(AUTHOR | ADMIN)},
    "web:audit": {"GET": Access(STAFF | OWNER | OTHER_OWNER)},
    "web:audit-event": {"GET": Access(STAFF | OWNER)},
}
