"""Roll-outs without a cluster: the test says what workers saw, and moves the clock."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from portal.fleet.models import ClusterStatus
from portal.mappings import ledger
from portal.mappings.models import Delivery, Exposure
from portal.rollouts.advancing import advance
from portal.rollouts.models import Rollout
from tests.support import documents
from tests.web.scene import observe

CANARY, REST = "prod-eu-1", "prod-us-1"
WAVES = {"waves": [{"clusterLabels": {"region": "eu"}, "soak": "10m"}]}


def freeze(start=-1, end=24, **more):
    """In hours from now."""
    times = (timezone.now() + timedelta(hours=hours) for hours in (start, end))
    return dict(zip(("from", "until"), (t.isoformat() for t in times), strict=True)) | more


def run_rollouts():
    for key in Rollout.objects.values_list("pk", flat=True):
        while advance(str(key)) == timedelta():
            pass


def confirm(**which):
    """As after a pass in which ESO has synced all that was released."""
    written = {"written_revision": F("revision"), "written_digest": F("digest"), "uid": "uid"}
    observe("synced", seen=written, waits=False, removal=None, granted=True, **which)
    leaving = Delivery.objects.open().filter(**which).exclude(removal=None)
    ids, now = list(leaving.values_list("id", flat=True)), timezone.now()
    leaving.update(state="removed", state_since=now, ended_at=now)
    ended = list(Delivery.objects.filter(id__in=ids))
    ledger.note_transitions(ended)
    ledger.close_exposures(dict.fromkeys(ended, False), now)


class Fleet:
    def __init__(self, portal, monkeypatch):
        self.portal, self._ahead, now = portal, timedelta(), timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + self._ahead)

    def set_rules(self, rollout=WAVES, **spec):
        return self.portal.apply("admin", documents.environment("prod", 1, rollout=rollout, **spec))

    def mapping(self, key, name="db", **spec):
        key = f"payments/${{environment}}/{key}"
        return documents.mapping(name, **{"to": ["prod"], "key": key} | spec)

    def edit(self, key, name="db", secret="", **spec):
        return self.portal.commit(self.mapping(key, name, **spec), secret=secret)

    def later(self, **duration):
        self._ahead += timedelta(**duration)
        run_rollouts()

    def sync(self, **which):
        confirm(**which)
        self.later()

    def fail(self, cluster=CANARY, cause="key-missing", **which):
        observe("failed", cause, cluster__name=cluster, **which)
        self.later(seconds=11)

    def pass_wave(self):
        self.sync()
        self.later(minutes=10)

    def unplug(self, cluster=CANARY):
        ClusterStatus.objects.filter(cluster__name=cluster).update(error="timeout")
        self.later()

    def has(self, name="db", **which):
        """By cluster: the revision that workers write there, and the delivery's cause or state."""
        rows = Delivery.objects.open().filter(mapping__name=name, **which)
        return {d.cluster.name: (not d.unreleased and d.revision, d.cause or d.state) for d in rows}

    def exposed(self, cluster=REST):
        rows = Exposure.objects.filter(cluster__name=cluster, ended_by=None)
        return sorted(key.rpartition("/")[2] for key in rows.values_list("key", flat=True))


def rollout(change):
    return Rollout.objects.get(pk=change.id)
