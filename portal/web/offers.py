"""Lets a page ask the rule that would refuse an act, before it offers the act."""

from collections.abc import Callable
from typing import ParamSpec

from portal.refusals import Refusal

P = ParamSpec("P")


def why_not(check: Callable[P, object], *arguments: P.args, **options: P.kwargs) -> str:
    """Return the message with which a check refuses, or "". The check must write nothing."""
    try:
        check(*arguments, **options)
    except Refusal as refusal:
        return refusal.message
    return ""
