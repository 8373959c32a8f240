import pytest

from tests.api.client import Caller


@pytest.fixture
def admin(portal):
    return Caller("admin")


@pytest.fixture
def editor(portal):
    return Caller("payments-editor")


@pytest.fixture
def approver(portal):
    return Caller("payments-approver")
