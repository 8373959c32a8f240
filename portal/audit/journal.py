"""Repeats committed events in the process's log, without their documents or free text."""

import logging
from collections.abc import Sequence
from functools import partial

from django.db import transaction

from portal.audit.models import AuditEvent

logger = logging.getLogger("portal.events")

_FIELDS = ("sequence", "action", "outcome", "actor_name", "tenant", "object_kind", "object_name")


def announce(events: Sequence[AuditEvent]) -> None:
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(partial(_log, events), robust=True)


def _log(events: Sequence[AuditEvent]) -> None:
    contents = [event.content for event in events]
    # A worker has no request of its own, so it names the one that committed the change.
    changes = {content["change_id"] for content in contents if not content["request_id"]} - {None}
    commits = AuditEvent.objects.filter(action="change.commit", change_id__in=changes)
    causes = {commit.content["change_id"]: commit.content["request_id"] for commit in commits}
    for content in contents:
        fields = {name: content[name] for name in (*_FIELDS, "change_id")}
        fields["request_id"] = content["request_id"] or causes.get(content["change_id"])
        fields["cluster"] = content["detail"].get("cluster")
        what = (content["action"], content["object_kind"], content["object_name"])
        logger.info("%s %s %r", *what, extra={"fields": fields})
