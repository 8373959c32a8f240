from portal.manifests.problems import Problem
from portal.refusals import Malformed


def invalid(field: str, message: str) -> Malformed:
    return Malformed(problems=[Problem("", field, "invalid-value", message)])
