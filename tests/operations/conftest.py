import pytest


@pytest.fixture
def key_file(settings, tmp_path):
    """The usual encryption key, in a data folder of the test's own."""
    settings.DATA_DIR, settings.ENCRYPTION_KEY_FILE = tmp_path, tmp_path / "encryption.key"
    settings.ENCRYPTION_KEY_FILE.write_text(settings.ENCRYPTION_KEY)
    return settings.ENCRYPTION_KEY_FILE
