"""Which changes to an object are worth a pass."""

from datetime import UTC, datetime

import pytest

from syncapp.watching.news import Cache, News, summarise

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC).timestamp()


def seen(refreshed="12:00", message="secret synced", generation=1, **target):
    metadata = {"namespace": "pay", "name": "db", "uid": "1", "generation": generation}
    status = {
        "refreshTime": f"2030-01-01T{refreshed}:00Z",
        "conditions": [{"type": "Ready", "status": "True", "message": message}],
    }
    spec = {"refreshInterval": "10m", "target": target}
    return summarise({"metadata": metadata, "spec": spec, "status": status}, "ours")


def watching(first):
    cache = Cache(news := News(), of_stores=False)
    cache.replace([first])
    return cache, news


@pytest.mark.parametrize(
    ("target", "is_news"),
    [({}, False), ({"deletionPolicy": "Merge"}, True), ({"immutable": True}, True)],
)
def test_a_refresh_is_news_only_where_events_may_say_more(target, is_news):
    cache, news = watching(seen(**target))
    cache.update(seen("12:10", **target), False)
    assert bool(news.names) == is_news


def test_both_secrets_of_a_retargeted_object_are_named():
    cache, news = watching(seen(name="first"))
    cache.update(seen(generation=2, name="second"), False)
    assert {name for _, name in news.names} == {"db", "first", "second"}


def test_no_text_of_a_condition_is_kept():
    assert "hunter2" not in repr(seen(message="cannot parse hunter2"))


def test_an_overdue_refresh_is_news_once_and_so_is_the_refresh_that_follows():
    cache, news = watching(seen())
    cache.find_overdue(NOON + 19 * 60)
    assert not news.names
    cache.find_overdue(NOON + 21 * 60)
    assert news.names.pop() == ("pay", "db")
    cache.find_overdue(NOON + 22 * 60)
    assert not news.names
    cache.update(seen("12:23"), False)
    assert news.names


def test_an_object_that_never_rests_waits_for_the_next_interval():
    cache, news = watching(seen())
    passes = 0
    for generation in range(2, 100):
        cache.update(seen(generation=generation), False)
        passes, news.names = passes + bool(news.names), set()
    news.start_interval()
    assert (passes, news.names) == (8, {("pay", "db")})
