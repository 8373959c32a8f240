from tests.routes.table import ADMIN, EDITORS, Access

_REASON = {"reason": "I deleted it"}

ACCESS = {
    "api:delivery-attest-gone": {"POST": Access(EDITORS | ADMIN, body=_REASON, status=409)},
    "web:delivery-attest-gone": {
        "GET": Access(EDITORS | ADMIN),
        "POST": Access(EDITORS | ADMIN, body=_REASON, status=409),
    },
}
