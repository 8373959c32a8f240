from datetime import datetime, timedelta

import pytest

from portal.documents.parsing import parse_document, read_documents
from portal.documents.problems import InvalidDocuments
from portal.policy.freezes import freeze_at, next_freeze
from portal.policy.widening import widenings
from tests.support.documents import environment


def at(text):
    return datetime.fromisoformat(text)


def weekly(start="Fri 16:00", until="Mon 08:00", zone="Europe/Berlin", **more):
    return {"weekly": {"from": start, "until": until, "timeZone": zone}} | more


def dated(start="2027-11-26T00:00Z", until="2027-11-30T00:00Z", **more):
    return {"from": start, "until": until} | more


def prod(*freezes, **spec):
    return parse_document(environment("prod", freezes=list(freezes), **spec))


@pytest.mark.parametrize(
    ("freeze", "start", "end"),
    [
        (weekly(), "2027-03-19T15:00Z", "2027-03-22T07:00Z"),
        (weekly(), "2027-03-26T15:00Z", "2027-03-29T06:00Z"),  # Summer time begins inside it,
        (weekly(), "2027-04-02T14:00Z", "2027-04-05T06:00Z"),
        (weekly(), "2027-10-29T14:00Z", "2027-11-01T07:00Z"),  # and ends.
        (weekly("Sun 02:30", "Sun 04:00"), "2027-03-28T00:30Z", "2027-03-28T02:00Z"),  # Skipped.
        (weekly("Sun 01:00", "Sun 02:30"), "2027-10-30T23:00Z", "2027-10-31T01:30Z"),  # Repeated.
        (
            weekly("monday 9:00", "Mon 10:00", "Pacific/Auckland"),
            "2027-01-03T20:00Z",
            "2027-01-03T21:00Z",
        ),
        (
            dated("2027-03-27", "2027-03-29", timeZone="Europe/Berlin"),
            "2027-03-26T23:00Z",
            "2027-03-28T22:00Z",
        ),
    ],
)
def test_it_keeps_to_the_wall_clock(freeze, start, end):
    spec, start, end, second = prod(freeze).spec, at(start), at(end), timedelta(seconds=1)
    times = (start - second, start, end - second, end)
    assert [bool(freeze_at(spec, time)) for time in times] == [False, True, True, False]
    window = next_freeze(spec, start - timedelta(days=2))
    assert (window.start, window.end) == (start, end)


def test_freezes_that_overlap_are_one_and_the_time_between_others_stays_open():
    spec = prod(
        weekly(reason="Weekend"), dated("2027-11-22T00:00Z", "2027-12-24T20:00Z", reason="Sale")
    ).spec
    assert (
        freeze_at(spec, at("2027-11-20T12:00Z")).until
        == "until 2027-12-27 07:00 UTC (Weekend, Sale)"
    )
    assert freeze_at(spec, at("2027-11-17T12:00Z")) is None


def test_times_need_no_quotes():
    text = """
    {apiVersion: secret-portal/v1, kind: Environment, metadata: {name: prod}, spec: {approvals: 1,
     freezes: [{from: 2027-11-26T00:00:00Z, until: 2027-11-30 01:00:00+01:00}],
     rollout: {waves: [{clusterLabels: {canary: "true"}, soak: 0}]}}}"""
    [document] = read_documents(text)
    assert document.spec.freezes[0].dates == (at("2027-11-26T00:00Z"), at("2027-11-30T00:00Z"))
    assert parse_document(document.normalised()) == document


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"freezes": [weekly(zone="Europe/Berln")]}, "Europe/Berlin"),
        ({"freezes": [weekly(zone="../../etc/passwd")]}, "Name a time zone"),
        ({"freezes": [weekly("Fri 4pm")]}, "24-hour"),
        ({"freezes": [weekly("Mon 08:00")]}, "never end"),
        ({"freezes": [dated("2027-11-26")]}, "timeZone"),
        ({"freezes": [dated("Black Friday")]}, "Give a date"),
        ({"freezes": [dated(until="9999-12-31T23:59-12:00")]}, "Give a date"),
        ({"freezes": [dated(until="2027-11-01T00:00Z")]}, "later than"),
        ({"freezes": [dated() | weekly()]}, "not both"),
        ({"freezes": [{"reason": "Sale"}]}, "Give from and until"),
        ({"rollout": {"deadline": "5s"}}, "at least 1m"),
        ({"rollout": {"waves": [{"soak": "1m"}]}}, "clusterLabels"),
    ],
)
def test_a_mistake_is_named(spec, advice):
    with pytest.raises(InvalidDocuments) as caught:
        parse_document(environment("prod", **spec))
    assert advice in str(caught.value.problems[0])


def waves(*soaks, label="ring", **more):
    listed = [{"clusterLabels": {label: str(n)}, "soak": soak} for n, soak in enumerate(soaks)]
    return prod(rollout={"waves": listed} | more)


@pytest.mark.parametrize(
    ("before", "after", "flag"),
    [
        (prod(dated()), prod(), "shortens or lifts"),
        (prod(dated()), prod(dated(until="2027-11-29T00:00Z")), "shortens or lifts"),
        (prod(dated()), prod(dated(until="2027-12-05T00:00Z", reason="Longer")), ""),
        (prod(dated("2026-01-01T00:00Z", "2026-01-02T00:00Z")), prod(), ""),
        (prod(weekly()), prod(weekly("Fri 12:00")), ""),
        (prod(weekly()), prod(weekly("Fri 15:00", "Mon 07:00", "UTC")), "shortens or lifts"),
        (
            prod(weekly()),
            prod(dated("2026-01-01T00:00Z", "2030-01-01T00:00Z")),
            "shortens or lifts",
        ),
        (waves("1m", "1m"), waves("1m"), "drops wave 2"),
        (waves("1m"), prod(), "drops wave 1"),
        (waves("1h"), waves("1m"), "shortens the soak"),
        (waves("1m"), waves("1m", label="other"), "changes which clusters"),
        (waves("1m"), waves("2m", "1m"), ""),
        (waves(after="staging"), waves(), "no longer follows staging"),
    ],
)
def test_what_counts_as_weakening(before, after, flag):
    found = widenings(before, after, now=at("2027-01-01T00:00Z"))
    assert [flag in how for how in found] == ([True] if flag else [])
