"""What the features add to every change. The settings list them, as they list middleware."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils.module_loading import import_string

from portal.actors import Actor
from portal.changes.edits import Workspace
from portal.changes.models import Change
from portal.documents.problems import Problem

if TYPE_CHECKING:
    from portal.changes.planning import Plan


def checks() -> list[Callable[[Workspace], Iterable[Problem]]]:
    """Each runs at proposal and again at commit. A problem refuses the change."""
    return list(map(import_string, settings.CHANGE_CHECKS))


def warnings() -> list[Callable[["Plan"], Iterable[Problem]]]:
    return list(map(import_string, settings.CHANGE_WARNINGS))


def commit_steps() -> list[Callable[[Actor, Change, "Plan"], None]]:
    """Each runs in the commit's transaction, once documents and deliveries are stored."""
    return list(map(import_string, settings.CHANGE_COMMIT_STEPS))
