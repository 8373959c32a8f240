"""What a check reads, and what it says."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from portal.documents.platform import ClusterSpec
from portal.fleet.models import Cluster
from portal.operators.known import Profiles
from portal.posture.facts import Facts
from portal.posture.models import Posture

Level = Literal["problem", "warning", "unknown", "ok"]
LEVELS: tuple[Level, ...] = ("problem", "warning", "unknown", "ok")

APPLY_ROLES = "Apply the roles on the cluster's Access tab."


class Answer(NamedTuple):
    level: Level
    summary: str  # A word or two, for the fleet's table.
    detail: str = ""
    fix: str = ""


@dataclass(frozen=True)
class Evidence:
    cluster: Cluster
    posture: Posture
    tenant_namespaces: Collection[str]
    profiles: Profiles
    reserved_namespaces: Collection[str]

    @property
    def spec(self) -> ClusterSpec:
        return self.cluster.parsed.spec

    @property
    def facts(self) -> Facts:
        return self.posture.facts


def unknown(detail: str = "", fix: str = "") -> Answer:
    return Answer("unknown", "unknown", detail, fix)
