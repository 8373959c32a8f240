"""Tidies up after what has run out. Nothing waits for it: readers go by the time themselves."""

from collections.abc import Iterator
from datetime import datetime

from django.contrib.sessions.models import Session
from django.db.models import F

from portal import clock
from portal.accounts.models import Counter, GroupMembership, InstallationRole
from portal.actors import Actor
from portal.audit import log
from portal.tenants.models import Membership

_HOLDINGS = (Membership, InstallationRole, GroupMembership)


def close_expired() -> None:
    now = clock.now()
    Counter.objects.filter(ends_at__lte=now).delete()
    Session.objects.filter(expire_date__lte=now).delete()
    if any(model.objects.run_out(now).exists() for model in _HOLDINGS):
        with log.writing():
            log.record_all(Actor.system("expiry"), _events(now))
            for model in _HOLDINGS:
                model.objects.run_out(now).update(valid_to=F("expires_at"))


def _events(now: datetime) -> Iterator[log.Entry]:
    rows: list[Membership | InstallationRole] = [
        *Membership.objects.run_out(now).select_related("user", "tenant"),
        *InstallationRole.objects.run_out(now).select_related("user"),
    ]
    for row in rows:
        yield log.Entry(
            "role.expire",
            row.tenant.ref if isinstance(row, Membership) else row.user.ref,
            reason="ended" if row.ends_at == row.expires_at else "lapsed",
            before={"user": row.user.username, "role": row.role, "origin": row.source},
            detail={"expired_at": f"{row.expires_at:%Y-%m-%dT%H:%M:%SZ}"},
        )
