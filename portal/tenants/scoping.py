"""Narrows history to the tenant that made it, and not to whoever has its name now."""

from typing import TypeVar

from django.db import models
from django.db.models import F, QuerySet

from portal.actors import Actor

Row = TypeVar("Row", bound=models.Model)


def own_history(
    actor: Actor, rows: QuerySet[Row], time: str, tenant: str = "tenant"
) -> QuerySet[Row]:
    """Keep the rows of the actor's tenants that are no older than their tenant.

    `time` is the lookup of when a row began, and `tenant` that of its Tenant. Platform admins
    and auditors keep every row.
    """
    if actor.reads_everything:
        return rows
    own = {f"{tenant}__name__in": list(actor.tenant_roles), f"{time}__gte": F(f"{tenant}__since")}
    return rows.filter(**own)
