"""What is wrong with a document, or worth a warning, in a form that every door can show."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from itertools import chain, islice

MAX_PROBLEMS = 100

Finding = tuple[str, str, str]  # A Problem without its document: field, code and message.


@dataclass(frozen=True, slots=True)
class Problem:
    document: str
    field: str
    code: str
    message: str

    @property
    def is_destructive(self) -> bool:
        """Clients see only the message, so its first word is the mark."""
        return self.message.startswith("Destructive:")

    def as_dict(self) -> dict[str, str]:
        return asdict(self)

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.document, self.field) if part)
        return f"{place}: {self.message}" if place else self.message


class Violation(ValueError):
    """One broken rule, raised by code that does not know which document it is reading."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def at(self, document: object, field: str) -> Problem:
        return Problem(str(document), field, self.code, self.message)


class InvalidDocuments(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("; ".join(map(str, self.problems)))


def first_problems(*sources: Iterable[Problem]) -> list[Problem]:
    """Stop looking once there are enough to report."""
    return list(islice(chain(*sources), MAX_PROBLEMS))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the nearest name; or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    name = name[:100].lower()
    matcher = SequenceMatcher(b=name)

    def shared_letters(candidate: str) -> float:
        matcher.set_seq1(candidate)
        return matcher.quick_ratio()

    # The exact comparison is quadratic, so only the likeliest few get it.
    nearest = get_close_matches(name, nlargest(5, by_lower, key=shared_letters), n=1)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""
