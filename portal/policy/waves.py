"""The waves of one change, and which clusters belong to each."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from portal.documents.platform import EnvironmentSpec
from portal.documents.platform.rollout import RolloutSpec
from portal.policy.estate import Estate


class WaveState(StrEnum):
    WAITING = "waiting"
    ROLLING = "rolling"
    SOAKING = "soaking"  # All of it has been confirmed, at least once.
    PASSED = "passed"


@dataclass(frozen=True, kw_only=True)
class Wave:
    environment: str
    number: int = 1
    cluster_labels: dict[str, str] = field(default_factory=dict)  # The last has none.
    clusters: tuple[str, ...] = ()
    soak: str = "0"
    deadline: str = RolloutSpec().deadline
    after: tuple[str, ...] = ()  # The environments that pass first.
    is_gated: bool = True  # If not, it only waits for a freeze, and passes once it is released.

    state: WaveState = WaveState.WAITING
    released_at: datetime | None = None
    since: datetime | None = None  # Its release, or the last time a person had it tried again.
    due_at: datetime | None = None
    unseen_at: datetime | None = None  # When one of its clusters was last out of sight.
    soaks_until: datetime | None = None
    passed_at: datetime | None = None
    skipped: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"wave {self.number} of {self.environment}"

    @property
    def is_under_way(self) -> bool:
        return self.state in (WaveState.ROLLING, WaveState.SOAKING)

    def follows(self, other: "Wave") -> bool:
        if other.environment == self.environment:
            return other.number < self.number
        return other.environment in self.after


def upstream(environments: Mapping[str, EnvironmentSpec], name: str) -> list[str]:
    """Return the environments that this one follows, nearest first. In a circle, it is the last."""
    found: list[str] = []
    while (spec := environments.get(name)) and spec.rollout and spec.rollout.after:
        if (name := spec.rollout.after) in found:
            break
        found.append(name)
    return found


def waves_for(estate: Estate, touched: Collection[str], frozen: Collection[str]) -> list[Wave]:
    """Return none if every environment that a change touches gets it at once."""
    specs = estate.environments
    after = {
        name: tuple(other for other in upstream(specs, name) if other in touched)
        for name in touched
        if name in specs
    }
    followed = {other for others in after.values() for other in others}
    waves = [
        wave
        for name in sorted(after, key=lambda name: (len(after[name]), name))
        if (is_gated := bool(specs[name].rollout or name in followed)) or name in frozen
        for wave in _waves_of(name, specs[name].rollout or RolloutSpec(), after[name], is_gated)
    ]
    return with_new_clusters(waves, estate)


def _waves_of(name: str, spec: RolloutSpec, after: tuple[str, ...], gated: bool) -> Iterator[Wave]:
    rest = Wave(environment=name, deadline=spec.deadline, after=after, is_gated=gated)
    for number, wave in enumerate(spec.waves, 1):
        yield replace(rest, number=number, cluster_labels=wave.cluster_labels, soak=wave.soak)
    yield replace(rest, number=len(spec.waves) + 1)


def with_new_clusters(waves: list[Wave], estate: Estate) -> list[Wave]:
    """A cluster joins the first wave that selects it, and stays there if its labels change."""
    if not waves:
        return waves
    homes = {name: cluster.spec.environment for name, cluster in estate.clusters.items()}
    members = [
        [c for c in w.clusters if homes.get(c, w.environment) == w.environment] for w in waves
    ]
    for name in sorted(homes.keys() - {name for names in members for name in names}):
        labels = estate.clusters[name].metadata.labels.items()
        for wave, names in zip(waves, members, strict=True):
            if wave.environment == homes[name] and wave.cluster_labels.items() <= labels:
                names.append(name)
                break
    return [replace(w, clusters=tuple(names)) for w, names in zip(waves, members, strict=True)]
