from typing import Any

from django.db.models import QuerySet

from portal.api.endpoints import Endpoint, Operation
from portal.api.inputs import Choice, Text, match
from portal.api.paging import OffsetQuery
from portal.api.serializers.workloads import SecretUseSerializer
from portal.workloads.queries import ANSWERS, uses_for


class SecretUseQuery(OffsetQuery):
    use = Choice(ANSWERS, required=False)
    tenant = match("tenant__name")
    mapping = match("mapping__name")
    cluster = match("cluster__name")
    namespace = Text(required=False)


class SecretUseList(Endpoint):
    @Operation(query=SecretUseQuery, answer=SecretUseSerializer)
    def get(self) -> QuerySet[Any]:
        """List delivered Secrets, each with the workloads that name it."""
        return uses_for(self.actor).filter(**self.query)
