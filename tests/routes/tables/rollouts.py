"""Who may read and steer a roll-out, and see what uses a Secret."""

from dataclasses import asdict

from portal.policy.rollouts import Obstacle
from portal.rollouts.models import Rollout
from tests.rollouts.support import CANARY, WAVES, freeze
from tests.routes.table import ADMIN, APPROVERS, AUTHOR, EDITORS, READERS, SIGNED_IN, Access, form
from tests.support import documents
from tests.workloads.support import is_used_by, workload


def prepare(world):
    rules = {"rollout": WAVES, "freezes": [freeze(24, 48)], "breakGlass": ["payments-editor"]}
    world.portal.apply("admin", documents.environment("prod", 1, **rules))
    change = world.portal.commit(documents.mapping("ledger-staged", to=["prod"]))
    place = {"cluster": CANARY, "mapping": "ledger-staged", "namespace": "payments"}
    obstacle = Obstacle(environment="prod", wave=1, cause="key-missing", **place)
    Rollout.objects.update(state="halted", stored_obstacles=[asdict(obstacle)])
    is_used_by(workload("ledger"), tenant__name="payments", cluster__name=CANARY)
    is_used_by(tenant__name="payments", cluster__name="dev-1")
    return {"change_id": change.id}


_REASON = {"reason": "It is known"}
_ACTS = {
    "retry": Access(EDITORS | ADMIN),
    "skip": Access(APPROVERS | ADMIN, body=_REASON | {"cluster": CANARY}),
    "continue": Access(APPROVERS | ADMIN, body=_REASON),
    "break-glass": Access(AUTHOR, body=_REASON),
}
ACCESS = {
    **{f"{tier}:rollout-{act}": {"POST": a} for tier in ("api", "web") for act, a in _ACTS.items()},
    "api:rollout-rollback": {"POST": Access(EDITORS)},
    "web:rollout-rollback": form(EDITORS),
    "api:rollout-detail": {"GET": Access(READERS)},
    "api:rollout-list": {"GET": Access(SIGNED_IN)},
    "api:freeze-list": {"GET": Access(SIGNED_IN)},
    "api:secret-use-list": {"GET": Access(SIGNED_IN)},
    "web:secret-uses": {"GET": Access(SIGNED_IN)},
}
