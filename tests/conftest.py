import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.fixtures_sandbox", "tests.support.fixtures_portal"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The run on PostgreSQL is one long test. Started late, it would finish alone."""
    items.sort(key=lambda item: item.path.name != "test_postgresql.py")
