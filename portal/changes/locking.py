"""The lock under which a change is stored or decided."""

from collections.abc import Iterator
from contextlib import contextmanager

from portal import locks
from portal.audit import log
from portal.mappings.claims import contested_beside
from portal.mappings.models import Delivery
from portal.tenants.models import Tenant


@contextmanager
def writing_for(tenant: Tenant | None) -> Iterator[None]:
    """A change to mappings keeps out only its own tenant's others, and those of the platform."""
    if tenant:
        with log.writing(locks.Scope.of_tenants([tenant.id])):
            if not _may_free_anothers_name(tenant):
                yield
                return
    with log.writing(locks.INSTALLATION):
        yield


def _may_free_anothers_name(tenant: Tenant) -> bool:
    """Only a platform change makes a name contested, so this holds until the lock is let go."""
    if not Delivery.objects.wanted().filter(contested=True).exists():
        return False
    return contested_beside(tenant=tenant).exclude(tenant=tenant).exists()
