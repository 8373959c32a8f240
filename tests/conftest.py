from hypothesis import settings

pytest_plugins = ["tests.support.fixtures_sandbox", "tests.support.fixtures_portal"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
