"""Which tenants a report's `tenant` filter means."""

from portal.actors import Actor
from portal.documents.problems import did_you_mean
from portal.tenants.models import Tenant


def chosen_tenants(actor: Actor, typed: str, *, partly: bool) -> tuple[list[str] | None, str]:
    """Return their names, or None for the whole installation, and a warning if there is none.

    A name that no tenant has had is no error, since a refusal may have been recorded under it.
    """
    owned = None if actor.reads_everything else actor.tenants_where("owner")
    if not typed:
        return owned, ""
    known = sorted(Tenant.objects.values_list("name", flat=True)) if owned is None else owned
    name = typed.lower()  # As every tenant's name is.
    if name in known:
        return [name], ""
    if partly and (found := [one for one in known if name in one]):
        return found, ""
    advice = did_you_mean(name, known)
    if owned is None:
        return [typed], f"No tenant has ever had this name.{advice}"
    return [], f"You own no tenant of this name.{advice}"
