"""A cluster's credential in a change, where no worker renews it."""

from collections.abc import Iterator

from portal.clock import now
from portal.documents.lifetimes import Lifetime, lifetime_of
from portal.documents.problems import Problem
from portal.fleet import credentials
from portal.fleet.models import Cluster
from portal.texts import clock

_FIELDS = {"token": "spec.connection.token", "certificate": "spec.connection.clientCertificate"}


def expiry_problems(cluster: Cluster, submitted: str, *, has_waited: bool) -> Iterator[Problem]:
    """Refuse a credential that was good when it was first given, and has run out since."""
    lifetime, stored = lifetime_of(submitted), cluster.credential
    if (expired := _expired(cluster, lifetime)) and (
        has_waited or (stored and credentials.was_renewed_from(stored, submitted))
    ):
        yield expired


def expiry_warnings(cluster: Cluster, submitted: str, *, waits: bool) -> Iterator[Problem]:
    lifetime = lifetime_of(submitted)
    if expired := _expired(cluster, lifetime):
        yield expired
    elif waits and lifetime.expires_at:
        message = (
            f"The {lifetime.kind} expires at {clock(lifetime.expires_at)}. It is not "
            "renewed while the change waits, so the change cannot commit after that."
        )
        yield Problem(str(cluster.ref), _FIELDS[lifetime.kind], "credential-expires", message)


def _expired(cluster: Cluster, lifetime: Lifetime) -> Problem | None:
    if lifetime.expires_at is None or lifetime.expires_at > now():
        return None
    message = (
        f"The {lifetime.kind} expired at {clock(lifetime.expires_at)}, so the cluster "
        "would refuse it. Give a new one."
    )
    return Problem(str(cluster.ref), _FIELDS[lifetime.kind], "credential-expired", message)
