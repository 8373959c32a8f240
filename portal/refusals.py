"""The ways in which the portal says no. Every door shows them, and the audit log keeps them."""

from collections.abc import Iterable

from portal.documents.canonical import Json
from portal.documents.problems import InvalidDocuments, Problem, first_problems

_RECORDED_ERRORS = 3
_RECORDED_TEXT = 300


class Refusal(Exception):
    status: int
    code: str

    def __init__(self, message: str = "", *, code: str = "", problems: Iterable[Problem] = ()):
        self.problems = first_problems(problems)
        self.code = code or self.code
        self.message = message or _summary(self.problems)
        self.recorded = False
        super().__init__(self.message)

    def for_the_record(self) -> Json:
        """The answer has every error. The log is never pruned, so it gets the first few."""
        first = (p.as_dict() for p in self.problems[:_RECORDED_ERRORS])
        errors = [{name: text[:_RECORDED_TEXT] for name, text in error.items()} for error in first]
        more = {"error_count": len(self.problems)} if len(errors) < len(self.problems) else {}
        return {"message": self.message[:_RECORDED_TEXT], "errors": errors} | more


def _summary(problems: list[Problem]) -> str:
    more = f" ({len(problems) - 1} more)" if len(problems) > 1 else ""
    return f"{problems[0]}{more}"


class Malformed(Refusal):
    """The input could not be read as what it should be."""

    status = 400
    code = "malformed"

    @staticmethod
    def value(field: str, message: str) -> "Malformed":
        return Malformed(problems=[Problem("", field, "invalid-value", message)])

    @staticmethod
    def of(error: InvalidDocuments) -> "Malformed":
        first = error.problems[0]
        past_a_limit = first.code in ("too-large", "too-many-documents") and not first.field
        return (TooLarge if past_a_limit else Malformed)(problems=error.problems)

    def for_the_record(self) -> Json:
        # Even a field's name may be a pasted credential here, so only the codes are kept.
        return {"errors": [{"code": code} for code in sorted({p.code for p in self.problems})]}


class TooLarge(Malformed):
    status = 413
    code = "too-large"


class Invalid(Refusal):
    """The input is well formed, but breaks a rule or names something that is not there."""

    status = 422
    code = "invalid"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    """Also the answer for another tenant's object, so it never repeats the name asked for."""

    status = 404
    code = "not-found"

    def __init__(self, what: str) -> None:
        super().__init__(f"There is no such {what}, or you have no role that shows it.")


class Conflict(Refusal):
    status = 409
    code = "conflict"
