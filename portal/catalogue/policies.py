"""The permissions that the portal's own log-in needs. None of them reads a value."""

from dataclasses import dataclass

from portal.actors import Actor
from portal.catalogue.listings import backend_named, environment_names, fleet_for
from portal.documents.platform import Route
from portal.providers import PROVIDERS
from portal.refusals import Forbidden


@dataclass(frozen=True)
class Policy:
    environments: list[str]
    format: str
    advice: str
    text: str


def policy_of(route: Route) -> Policy:
    return Policy([], *PROVIDERS[route.provider].catalogue_policy(route))


def policies_for(actor: Actor, name: str) -> list[Policy]:
    """Return one for each service behind a backend, whether or not it has a catalogue yet."""
    backend = backend_named(actor, name)
    spec = backend.parsed.spec
    if not actor.reads_everything:
        raise Forbidden("The portal's own policy is for platform admins and auditors.")
    if not PROVIDERS[spec.provider].login_methods:
        return []
    by_key_space: dict[str, Policy] = {}
    fleet = fleet_for([backend])
    for environment in environment_names():
        for key_space, route in {r.key_space: r for r in spec.routes(environment, fleet)}.items():
            by_key_space.setdefault(key_space, policy_of(route)).environments.append(environment)
    return list(by_key_space.values())
