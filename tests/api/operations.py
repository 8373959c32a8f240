"""The API's operations, as its own schema lists them."""

import uuid

from portal.api.schema import NUMBERS_IN_PATHS
from portal.api.views.schema import openapi_document
from tests.routes.world import MAPPING

_NAMES = {
    "environments": "dev",
    "clusters": "dev-1",
    "backends": "vault",
    "tenants": "payments",
    "administration": "portal",
}


class _Parameters(dict):
    """What the world lacks gets a well-formed value that names nothing."""

    def __missing__(self, name):
        return 1 if name in NUMBERS_IN_PATHS else uuid.UUID(int=0)


def operations(world):
    """Yield each method, with a path below /api/v1/ that names real things, and its description."""
    for template, methods in openapi_document()["paths"].items():
        template = template.removeprefix("/api/v1/")
        name = MAPPING if "{tenant}" in template else _NAMES.get(template.split("/")[0])
        path = template.format_map(_Parameters(world.parameters, name=name or "unknown"))
        for method, operation in methods.items():
            yield method.upper(), path, operation


def query_parameters(operation):
    return [p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"]
