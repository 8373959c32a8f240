"""The pure function, under any history of what clusters report."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.documents.durations import seconds
from portal.policy.rollouts import Sighting, advance, started
from portal.policy.waves import Wave

START = datetime(2027, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
ENVIRONMENTS = ("dev", "staging", "prod")
OUTCOMES = ["confirmed"] * 8 + ["awaited", "failed", "paused", "unseen", "unreachable"]


@st.composite
def plans(draw):
    waves = []
    for index, name in enumerate(ENVIRONMENTS):
        after = ENVIRONMENTS[:index] if draw(st.booleans()) else ()
        for number in range(1, draw(st.integers(1, 3)) + 1):
            clusters = tuple(f"{name}-{number}-{n}" for n in range(draw(st.integers(0, 2))))
            soak = draw(st.sampled_from(["0", "2m", "10m"]))
            own = {"number": number, "clusters": clusters, "soak": soak, "after": after}
            waves.append(Wave(environment=name, deadline="5m", **own))
    return waves


freezes = st.dictionaries(
    st.sampled_from(ENVIRONMENTS), st.tuples(st.integers(0, 30), st.integers(1, 30))
)


@settings(max_examples=150)
@given(plans(), freezes, st.randoms(use_true_random=False), st.sampled_from([0, 0.05, 0.5]))
def test_nothing_is_released_early_or_in_a_freeze_and_it_ends_or_halts(waves, frozen, rng, unrest):
    seen = {}
    for minute in range(60 + 27 * len(waves)):
        now = START + minute * MINUTE
        thaws = {
            name: START + (start + length) * MINUTE
            for name, (start, length) in frozen.items()
            if start <= minute < start + length
        }
        for cluster in (name for wave in waves if wave.is_under_way for name in wave.clusters):
            if cluster not in seen or rng.random() < unrest:
                outcome = rng.choice(OUTCOMES) if unrest else "confirmed"
                seen[cluster] = Sighting(mapping="db", cluster=cluster, outcome=outcome, since=now)
        sightings = {i: [seen[c] for c in w.clusters if c in seen] for i, w in enumerate(waves)}
        progress = advance(waves, sightings, thaws, now)

        for index, (before, wave) in enumerate(zip(waves, progress.waves, strict=True)):
            is_released = before.state == "waiting" and wave.state != "waiting"
            assert is_released == (index in progress.released)
            if is_released:
                assert wave.environment not in thaws
                assert not progress.obstacles
                for other in progress.waves[:index]:
                    if other.environment in (wave.environment, *wave.after):
                        assert other.state == "passed"
            if wave.state == "passed" and before.state != "passed" and wave.clusters:
                counted = [s for s in sightings[index] if s.outcome != "paused"]
                assert {s.outcome for s in counted} == {"confirmed"}
                assert all((now - s.since).total_seconds() >= seconds(wave.soak) for s in counted)
        if progress.obstacles or progress.is_done:
            assert unrest or progress.is_done
            return
        waves = progress.waves
    pytest.fail(f"It neither ended nor halted: {waves}")


def judge(*outcomes, minutes=1, thaws=None, **canary):
    """Each outcome is that of one cluster. A star marks one that failed beforehand."""
    first = replace(started(Wave(environment="prod"), START), **canary)
    sightings = [
        Sighting(
            mapping="db",
            cluster=f"c{n}",
            outcome=outcome.rstrip("*"),
            since=START,
            failed_before=outcome.endswith("*"),
        )
        for n, outcome in enumerate(outcomes)
    ]
    waves = [first, Wave(environment="prod", number=2)]
    progress = advance(waves, {0: sightings}, thaws or {}, START + minutes * MINUTE)
    halts = [o.cluster + (" overdue" if o.is_overdue else "") for o in progress.obstacles]
    return halts or progress.waves[0].state


@pytest.mark.parametrize(
    ("outcomes", "options", "expected"),
    [
        ((), {"soak": "1h"}, "passed"),
        (("confirmed", "paused"), {}, "passed"),
        (("confirmed", "failed*"), {}, "passed"),
        (("confirmed", "failed"), {}, ["c1"]),
        (("confirmed", "failed"), {"minutes": 0.1}, "rolling"),
        (("awaited", "failed*"), {}, "rolling"),
        (("failed*", "failed*"), {}, ["c0", "c1"]),
        (("paused",), {}, "rolling"),
        (("paused",), {"minutes": 30}, ["c0 overdue"]),
        (("confirmed", "unreachable*"), {"minutes": 0}, ["c1"]),
        (("confirmed", "unreachable"), {"skipped": ("c1",)}, "passed"),
        (("unseen",), {"minutes": 29}, "rolling"),
        (("confirmed", "awaited"), {"minutes": 30}, ["c1 overdue"]),
        (("confirmed",), {"soak": "1h", "minutes": 59}, "soaking"),
        (
            ("confirmed",),
            {"soak": "10m", "minutes": 12, "unseen_at": START + 5 * MINUTE},
            "soaking",
        ),
        (("awaited",), {"minutes": 600, "thaws": {"prod": START + 601 * MINUTE}}, "rolling"),
        (("confirmed",), {"thaws": {"prod": START + 60 * MINUTE}}, "soaking"),
        (("failed",), {"thaws": {"prod": START + 60 * MINUTE}}, ["c0"]),
    ],
)
def test_what_a_wave_needs(outcomes, options, expected):
    assert judge(*outcomes, **options) == expected
