"""Judges documents as a proposal would, without a database."""

import pytest

from portal.documents.parsing import parse_document, read_documents
from portal.documents.problems import InvalidDocuments
from portal.policy.estate import Estate
from portal.policy.mappings import mapping_problems
from tests.support import documents


def backend_of(provider, **spec):
    if provider != "vault":
        spec["vault"] = None
    return documents.backend(provider=provider, **spec)


def estate_of(*extra):
    """The environments dev and prod, a cluster in each, and the documents given."""
    base = [
        documents.environment("dev"),
        documents.environment("prod", approvals=1),
        documents.cluster("dev-1"),
        documents.cluster("prod-1", "prod"),
        documents.backend(),
    ]
    return Estate.of(map(parse_document, [*base, *extra]))


def estate_granting(provider="vault", **grant):
    tenant = documents.tenant(backends=[{"name": "vault", **grant}])
    return estate_of(backend_of(provider), tenant)


def codes(mapping, estate=None):
    """Return the codes with which a mapping is refused, by itself or by the estate."""
    try:
        document = parse_document(mapping)
    except InvalidDocuments as error:
        return [problem.code for problem in error.problems]
    estate = estate or estate_of(documents.tenant())
    return [problem.code for problem in mapping_problems(estate, document, None, "")]


def problem_in(source):
    with pytest.raises(InvalidDocuments) as caught:
        read_documents(source)
    return caught.value.problems[0]
