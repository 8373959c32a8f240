"""Reads variables. One that is blank counts as unset."""

import os

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    # Not django-environ, which takes a secret that starts with $ for another variable's name.
    return os.environ.get(name, "").strip() or default


def number(name: str, default: int, *, least: int = 1, most: int = 3650) -> int:
    given = text(name, str(default))
    if not (given.isdecimal() and least <= int(given) <= most):
        raise ImproperlyConfigured(f"{name} must be a whole number from {least} to {most:,}.")
    return int(given)


def switch(name: str, *, default: bool) -> bool:
    given = text(name, str(default)).lower()
    if given not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise ImproperlyConfigured(f"{name} must be true or false.")
    return given in ("true", "on", "yes", "1")


def choice(name: str, default: str, *others: str) -> str:
    given = text(name, default).lower()
    if given not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be {' or '.join((default, *others))}.")
    return given
