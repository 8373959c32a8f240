"""What a plan says of the workloads that it would break."""

from collections import defaultdict
from collections.abc import Iterator

from portal.actors import Actor
from portal.changes.edits import REMOVE, connection_moves
from portal.changes.models import Change
from portal.changes.planning import Plan
from portal.documents.canonical import Json
from portal.documents.problems import Problem
from portal.mappings.steps import Step
from portal.records import batches
from portal.texts import some_of
from portal.workloads.models import Workload, WorkloadList
from portal.workloads.queries import known_usage


def commit(actor: Actor, change: Change, plan: Plan) -> None:
    if moved := [e.record for e in plan.workspace.edits_of("Cluster") if connection_moves(e)]:
        WorkloadList.objects.filter(cluster__in=moved).delete()


def warn(plan: Plan) -> Iterator[Problem]:
    steps = [s for s in plan.visible_steps if s.rewrites and not s.releases and _may_matter(s)]
    # Where no cluster has the role, every removal would say that nothing is known.
    if not (steps and WorkloadList.objects.exists()):
        return
    usages = {
        (usage.delivery_id, usage.secret_name): usage.workloads
        for ids in batches(step.delivery.id for step in steps)
        for usage in known_usage().filter(delivery_id__in=ids)
    }
    found, unknown = defaultdict(list), defaultdict(set)
    for step in steps:
        label, secret = str(step.subject.mapping.ref), step.previous_secret
        if (workloads := usages.get((step.delivery.id, secret))) is None:
            unknown[label, secret].add(step.place.cluster)
        for workload in workloads or ():
            if effect := _effect(step, workload, deletes=plan.secret == REMOVE):
                name = f"{workload['kind']} {step.place.namespace}/{workload['name']}"
                found[label, effect].append((name, step.place.cluster))
    for (label, effect), users in found.items():
        names, clusters = zip(*users, strict=True)
        message = f"{effect}: {some_of(names)}, on {some_of(clusters)}."
        yield Problem(label, "", "secret-in-use", message)
    for (label, secret), sites in unknown.items():
        message = f"Which workloads use the Secret {secret} is not known on {some_of(sites)}."
        yield Problem(label, "", "use-unknown", message)


def _keys(spec: Json) -> tuple[set[str], bool]:
    """Return the keys that a spec names for its Secret, and whether there can be no others."""
    template = spec["target"].get("template", {})
    keys = set(template.get("data", ()))
    if keys and template.get("mergePolicy") != "Merge":
        return keys, True
    return keys | {entry["secretKey"] for entry in spec.get("data", ())}, not spec.get("dataFrom")


def _may_matter(step: Step) -> bool:
    before, after = step.previous_spec, step.delivery.spec
    drops_keys = bool(_keys(before)[0] - _keys(after)[0]) or _drops_source(step)
    return step.ends or step.takes_new_name or drops_keys


def _drops_source(step: Step) -> bool:
    left = step.delivery.spec.get("dataFrom", ())
    was_open = not _keys(step.previous_spec)[1]
    is_gone = any(entry not in left for entry in step.previous_spec.get("dataFrom", ()))
    return was_open and (is_gone or _keys(step.delivery.spec)[1])


def _effect(step: Step, workload: Workload, *, deletes: bool) -> str:
    secret = step.previous_secret
    if step.ends or step.takes_new_name:
        if step.deletes or (step.ends and deletes and step.delivery.can_delete(secret)):
            return f"The Secret {secret} is deleted, which breaks what names it"
        return f"The Secret {secret} is no longer refreshed, and is still named by"
    (before, _), (after, is_all) = _keys(step.previous_spec), _keys(step.delivery.spec)
    named = {key for key in workload["keys"] if key in before or _drops_source(step)} - after
    loses = f"The Secret {secret} {'loses' if is_all else 'may lose'}"
    if needed := named - set(workload["optional"]):
        return f"{loses} {some_of(needed)}, without which these cannot start"
    if taken := named | (before - after if workload["whole"] else set()):
        return f"{loses} {some_of(taken)}, which these would no longer get"
    if workload["whole"] and _drops_source(step):
        return f"The Secret {secret} may lose keys, and these take all that it has"
    return ""
