"""What a plan says about the Secrets that its steps write, leave or delete."""

from collections.abc import Iterator

from portal.documents.problems import Problem
from portal.documents.specs import creation_policy
from portal.mappings.models import Delivery, Exposure
from portal.mappings.records import orphan_caveat, why_secret_stays
from portal.mappings.states import EXPLANATIONS, delete_command
from portal.mappings.steps import Step


def delete_commands(namespace: str, secret_name: str, external_secret: str = "") -> str:
    """An ExternalSecret that still runs goes first, or ESO makes the Secret again."""
    command = delete_command(namespace, secret_name)
    if not external_secret:
        return command
    return f"kubectl delete externalsecret {external_secret} --namespace {namespace}; {command}"


def how_to_delete(exposure: Exposure) -> str:
    running = exposure.delivery.name if exposure.is_released else ""
    commands = delete_commands(exposure.namespace, exposure.secret_name, running)
    return f"On {exposure.delivery.cluster.name}, run: {commands}"


def secret_warnings(step: Step, *, removes_secrets: bool) -> Iterator[Problem]:
    delivery, label = step.delivery, str(step.subject.mapping.ref)
    for name in step.deletes:
        message = f"Destructive: this deletes the Secret {name}."
        yield Problem(label, "spec.target.name", "renames-secret", message)
    if step.ends:
        if removes_secrets:
            yield from _removal(label, delivery)
    elif delivery.block:
        cause, detail = delivery.block
        message = f"{detail or EXPLANATIONS[cause].summary} Nothing is written or removed."
        yield Problem(label, "", str(cause), message)
    else:
        yield from _write(label, step)


def _removal(label: str, delivery: Delivery) -> Iterator[Problem]:
    # Until a rename has synced, the former Secret is still there.
    for name in sorted(delivery.ownership) or [delivery.secret_name]:
        if delivery.can_delete(name):
            message = (
                f"Destructive: this deletes the Secret {name}. "
                "Running pods hold its values until they restart."
            )
            yield Problem(label, "", "removes-secret", message)
        else:
            yield Problem(label, "", "secret-stays", why_secret_stays(delivery, name))


def _write(label: str, step: Step) -> Iterator[Problem]:
    spec, name = step.delivery.spec, step.delivery.secret_name
    policy, is_new_secret = creation_policy(spec), step.takes_new_name and not step.adopts
    is_adopted_value = step.adopts and step.delivery.generators
    if policy == "Orphan" and step.subject.edited:
        message = f"{orphan_caveat(spec)} The delivery stays synced meanwhile."
        yield Problem(label, "spec.target.creationPolicy", "deletion-unnoticed", message)
    if step.takes_new_name and spec["target"].get("immutable") and not is_adopted_value:
        message = (
            f"ESO writes an immutable Secret only when it creates it. If {name} is there already, "
            "it keeps its data and becomes immutable, and the delivery shows as unverified."
        )
        # Every generated value is immutable, so there this is only a note.
        code = "keeps-existing-value" if step.delivery.generators else "secret-may-exist"
        yield Problem(label, "spec.target.immutable", code, message)
    elif is_new_secret and policy in ("Owner", "Orphan"):
        message = (
            f"This replaces any Secret named {name} that is there already. "
            "The portal cannot see whether there is one."
        )
        yield Problem(label, "spec.target.name", "replaces-secret", message)
