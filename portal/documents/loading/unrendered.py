"""Input that cannot be parsed because another tool should have filled it in first."""

import re
from dataclasses import replace

from portal.documents.loading import decoded
from portal.documents.problems import Problem

UNRENDERED = (
    "This is an unrendered Helm template. Run helm template on the chart, and use its output."
)
UNEXPANDED = (
    "A ${VAR} placeholder has not been expanded. Fill it in first, as with envsubst or flux build."
)

_BARE_ACTION = re.compile(r"^[ \t]*+(?:- ++)?(?:[-.\w/]++: ++)?[-.\w/]*+\{\{", re.MULTILINE)
_CHART_WORDS = re.compile(r"\{\{-? ?(?:if|range|with|include|end)\b|[ ($]\.(?:Values|Release)\b")
_BARE_VARIABLE = re.compile(r"^[ \t]*+\$\{[A-Z_]", re.MULTILINE)


def placeholder_problem(source: bytes | str, problem: Problem) -> Problem:
    """Name the cause of a syntax error where it is a template that nobody has filled in."""
    if problem.code not in ("syntax", "duplicate-field"):
        return problem
    text = decoded(source)
    if _BARE_ACTION.search(text) and _CHART_WORDS.search(text):
        return replace(problem, code="unrendered-template", message=UNRENDERED)
    if _BARE_VARIABLE.search(text):
        return replace(problem, code="unexpanded-placeholder", message=UNEXPANDED)
    return problem
