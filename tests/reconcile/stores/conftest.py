"""Sites whose backend has a managed store."""

from datetime import timedelta

import pytest

from syncapp.engine.stores import deciding
from tests.stores.support import managed_vault, payments


@pytest.fixture
def managed(bare_site, monkeypatch):
    monkeypatch.setattr(deciding, "_VALIDATION_TIME", timedelta())  # No operator runs here.
    bare_site.portal.apply("admin", managed_vault(), payments())
    return bare_site


@pytest.fixture
def written(managed):
    managed.commit()
    managed.settle("applied")
    return managed
