"""A file's documents, read one by one where they cannot be read together."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from portal.manifests.loading import decoded, load, placeholder_problem
from portal.manifests.problems import InvalidDocuments, Problem

_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_LIMITS = ("too-large", "too-many-documents")


def documents_in(file: str, content: bytes | str) -> Iterator[Any]:
    """Yield each document, or the Problem that kept it from being read."""
    text = ""
    try:
        text = decoded(content)
        documents = load(text)
    except InvalidDocuments as error:
        if not text or error.problems[0].code in _LIMITS:
            yield _placed(error.problems[0], file, 0)
            return
        documents = list(_one_by_one(file, text))
    for document in documents:
        yield from _listed(document)


def _one_by_one(file: str, text: str) -> Iterator[Any]:
    lines = 0
    for part in _SEPARATOR.split(text):
        try:
            yield from load(part)
        except InvalidDocuments as error:
            yield _placed(placeholder_problem(part, error.problems[0]), file, lines)
        lines += part.count("\n")


def _placed(problem: Problem, file: str, lines_before: int) -> Problem:
    line = problem.document.removeprefix("line ")
    return replace(problem, document=file, field=line and f"line {int(line) + lines_before}")


def _listed(document: Any) -> list[Any]:
    """The API's own lists, such as an ExternalSecretList, leave the kind out of their items."""
    match document:
        case {"kind": str(kind), "apiVersion": version, "items": list(entries)} if kind.endswith(
            "List"
        ):
            typed = {"apiVersion": version, "kind": kind.removesuffix("List")}
            return [typed | entry for entry in entries if isinstance(entry, dict)]
    return [document]
