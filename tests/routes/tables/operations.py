"""Metrics have a token of their own, which no user's token stands in for."""

from tests.routes.table import ANYONE, Access

ACCESS = {"metrics": {"GET": Access(ANYONE, status=404)}}
