"""A file's documents, read one by one where they cannot be read together."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from portal.documents.loading import MAX_DOCUMENTS, Expansion, decoded, load, too_many_documents
from portal.documents.loading.unrendered import placeholder_problem
from portal.documents.problems import InvalidDocuments, Problem

_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_LIMITS = ("too-large", "too-many-documents")


def documents_in(file: str, content: bytes | str, expansion: Expansion) -> Iterator[Any]:
    """Yield each document, or the Problem that kept it from being read."""
    try:
        documents = _documents(file, decoded(content), expansion)
    except InvalidDocuments as error:
        documents = [_placed(error.problems[0], file, 0)]
    for document in documents:
        yield from _listed(document)


def _documents(file: str, text: str, expansion: Expansion) -> list[Any]:
    try:
        return load(text, expansion)
    except InvalidDocuments as error:
        if error.problems[0].code in _LIMITS:
            raise
    parts = _SEPARATOR.split(text, MAX_DOCUMENTS + 1)
    documents: list[Any] = []
    lines = 0
    for part in parts:
        if max(len(parts) - 1, len(documents)) > MAX_DOCUMENTS:
            raise too_many_documents()
        try:
            documents += load(part, expansion)
        except InvalidDocuments as error:
            problem = _placed(placeholder_problem(part, error.problems[0]), file, lines)
            if problem.code in _LIMITS:
                return [problem]
            documents.append(problem)
        lines += part.count("\n")
    return documents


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
