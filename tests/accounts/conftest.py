import pytest

from tests.support.people import Clock


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)
