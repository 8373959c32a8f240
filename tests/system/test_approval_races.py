"""Reviews against edits and changes of rules, at the same moment, on each database."""

import json

from portal.processes import Children
from tests.support import documents
from tests.support.racing import at_once

USERS = {
    "admin": ["platform-admin"],
    **{f"payments-{role}": [] for role in ("viewer", "editor", "approver", "owner")},
}


def test_whichever_comes_first_the_rule_holds(installation):
    clients = installation.add_users(USERS)
    admin, editor = clients["admin"], clients["payments-editor"]
    prod = documents.environment("prod", 1, breakGlass=["payments-editor"])
    platform = [documents.environment("dev"), prod, documents.backend(), documents.tenant()]
    demoted = documents.tenant(members=[{"user": "payments-editor", "role": "editor"}])

    def race(name, rival):
        """Return the change after an approval has raced the rival, and the rival's status."""
        admin.apply(*platform)
        change = editor.apply(documents.mapping(name, to=["prod"]))
        path, body = f"changes/{change['id']}/", {"digest": change["digest"]}
        statuses = at_once(
            lambda: clients["payments-approver"].request("POST", f"{path}approve/", body).status,
            lambda: rival(path, body).status,
        )
        assert max(statuses) < 500
        return admin.get(path), statuses[1]

    def committed_first(change, action):
        events = [newest["content"] for newest in admin.get("audit/events/", limit=20)["results"]]
        latest = next(event["sequence"] for event in events if event["action"] == action)
        return [
            event["sequence"] < latest
            for event in events
            if (event["action"], event["change_id"]) == ("change.commit", change["id"])
        ]

    with Children() as children:
        installation.start_web(children)
        for turn in range(4):
            edited = {
                "documents": json.dumps(
                    documents.mapping(f"a-{turn}", to=["prod"], description="New")
                )
            }
            change, status = race(
                f"a-{turn}",
                lambda path, _, edited=edited: editor.request("POST", f"{path}revise/", edited),
            )
            assert (change["state"], status) in [("committed", 409), ("pending", 200)]
            assert bool(change["approvals"]) != ("description" in change["documents"][0]["spec"])

            change, status = race(
                f"b-{turn}",
                lambda path, body: editor.request(
                    "POST", f"{path}break-glass/", body | {"reason": "Now"}
                ),
            )
            assert change["state"] == "committed"
            assert (bool(change["breakGlass"]), status) in [(True, 200), (False, 409)]

            for action, document in [
                ("environment.update", documents.environment("prod", 2)),
                ("tenant.update", demoted),
            ]:
                change, _ = race(
                    f"{action[0]}-{turn}",
                    lambda *_, document=document: admin.request("POST", "apply/", [document]),
                )
                assert committed_first(change, action) == [True] * (change["state"] == "committed")
