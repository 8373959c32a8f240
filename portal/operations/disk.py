"""Whether the data folder can still be written."""

import shutil

from django.conf import settings

# SQLite needs room for its write-ahead log before a write can commit.
_LEAST_FREE_BYTES = 1024 * 1024


def free_bytes() -> int:
    return shutil.disk_usage(settings.DATA_DIR).free


def is_full() -> bool:
    return free_bytes() < _LEAST_FREE_BYTES
