"""Logs and metrics."""

import os

from django.core.exceptions import ImproperlyConfigured


def _choice(name: str, *choices: str) -> str:
    value = os.environ.get(name, "").strip().lower() or choices[0]
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be {' or '.join(choices)}.")
    return value


_format = _choice("PORTAL_LOG_FORMAT", "plain", "json")
_levels = ("info", "warning") if _format == "json" else ("warning", "info")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"()": "portal.logs.JsonFormatter"},
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": _format}},
    # Libraries stay at warnings: below that, they log addresses and bodies.
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "portal": {"level": _choice("PORTAL_LOG_LEVEL", *_levels).upper()},
        "django": {"handlers": [], "level": "WARNING"},
        # Refusals are in the audit log already.
        "django.request": {"level": "ERROR"},
    },
}

METRICS_TOKEN = os.environ.get("PORTAL_METRICS_TOKEN", "").strip()
if 0 < len(METRICS_TOKEN) < 20:
    raise ImproperlyConfigured("PORTAL_METRICS_TOKEN must have at least 20 characters.")
