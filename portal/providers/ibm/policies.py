"""A tenant's IBM Cloud IAM policies, one for each secret group.

A policy names a group by its id, which no document holds, so the script takes each from a variable.
"""

from __future__ import annotations

import re
from shlex import quote
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from portal.providers.base import Policy, PolicyFile

if TYPE_CHECKING:
    from portal.policy.backend_policies import Scope

_GUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def write(scope: Scope, policy: Policy) -> None:
    by_name = [key for key in scope.keys if not scope.provider.is_opaque_id(key)]
    groups = sorted({name.partition("/")[0] for name in (*scope.prefixes, *by_name)})
    start = (
        f"ibmcloud iam {_subject(scope)} --roles SecretsReader \\\n"
        f"  --service-name secrets-manager --service-instance {_instance(scope)}"
    )
    if "" in groups:
        lines = [start]
    else:
        lines = [
            f"{start} \\\n  --resource-type secret-group --resource {_group_id(number, group)}"
            for number, group in enumerate(groups, start=1)
        ]
        if {f"{group}/" for group in groups} - {*scope.prefixes}:
            policy.notes.append(
                "IAM grants whole secret groups. Inside a group, only the portal's checks apply."
            )
        if len(by_name) < len(scope.keys):
            policy.notes.append("An id names no group. Add a policy for the group of each id.")
    if lines:
        script = "\n".join(["set -e", *lines, ""])
        policy.files.append(PolicyFile(f"{scope.name}.sh", "What the tenant may read", script))
        policy.commands.append(f"sh {scope.name}.sh")
        policy.notes.append("The script stops at each id that it needs, and names its variable.")


def _variable(name: str, meaning: str) -> str:
    return f'"${{{name}:?{meaning}}}"'


def _subject(scope: Scope) -> str:
    if scope.store and (profile := scope.store.identity.trusted_profile):
        return f"trusted-profile-policy-create {quote(profile)}"
    return f"service-policy-create {_variable('SERVICE_ID', 'the service ID that has the API key')}"


def _instance(scope: Scope) -> str:
    host = urlsplit(scope.route.ibm.service_url).hostname if scope.route.ibm else ""
    guid = _GUID.match(host or "")
    return guid[0] if guid else _variable("INSTANCE_ID", "the GUID of the instance")


def _group_id(number: int, group: str) -> str:
    if group == "default":
        return group
    return _variable(f"GROUP_ID_{number}", f"the id of the secret group {group}")
