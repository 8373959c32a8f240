import pytest
from django.conf import settings as django_settings
from hypothesis import settings

pytest_plugins = ["tests.support.fixtures_sandbox", "tests.support.fixtures_portal"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_checkpoint_copies():
    """They are files, which no rollback removes."""
    yield
    for copy in django_settings.DATA_DIR.glob("checkpoint-*.json"):
        copy.unlink()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The run on PostgreSQL is one long test. Started late, it would finish alone."""
    items.sort(key=lambda item: item.path.name != "test_postgresql.py")
