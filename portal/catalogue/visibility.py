"""Which of a backend's names a tenant may see: those that its grants can reach."""

import re
from collections.abc import Collection, Iterable, Iterator

from django.db.models import Q

from portal.manifests.grants import grants_in, namespace_patterns
from portal.manifests.keys import comparable
from portal.manifests.overlaps import ANY, END, key_patterns
from portal.manifests.platform import Provider, TenantSpec
from portal.records import batches


class GrantedNames:
    """Regular expressions, which mean the same in Python and in both databases.

    LIKE would not do: SQLite's ignores case, and `payments/` does not grant `Payments/`.
    """

    def __init__(
        self,
        tenants: Iterable[TenantSpec],
        backend: str,
        provider: Provider,
        environments: Collection[str],
    ) -> None:
        self._provider = provider
        patterns = {
            re.escape(pattern).replace(ANY, "[-a-z0-9]+").replace(END, "$")
            for tenant in tenants
            for environment in environments
            for pattern in _patterns(tenant, backend, provider, environment)
        }
        self._expressions = [f"^(?:{'|'.join(some)})" for some in batches(sorted(patterns), 500)]

    def __contains__(self, key: str) -> bool:
        name = comparable(self._provider, key)
        return any(re.match(expression, name) for expression in self._expressions)

    @property
    def condition(self) -> Q:
        condition = Q(pk__in=[])
        for expression in self._expressions:
            condition |= Q(key__regex=expression)
        return condition


def _patterns(
    tenant: TenantSpec, backend: str, provider: Provider, environment: str
) -> Iterator[str]:
    if namespace_patterns(tenant, environment):
        for grant in grants_in(tenant, backend, environment):
            yield from (p for _, p in key_patterns(tenant, grant, provider, environment))
