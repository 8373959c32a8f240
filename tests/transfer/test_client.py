"""`plan`, `apply` and `export` as a CI job runs them, against the served portal and a cluster."""

import json
import os
import pty
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from portal.processes import free_port, wait_until
from tests.support import documents
from tests.support.documents import mapping
from tests.support.processes import COMMAND, Installation

USERS = {"admin": ["platform-admin"], "ci": [], "approver": []}
MEMBERS = [{"user": "ci", "role": "editor"}, {"user": "approver", "role": "approver"}]


class Pipeline:
    def __init__(self, installation, users):
        self.installation, self.users = installation, users

    def environment(self, user="ci", **settings):
        own = {"PORTAL_URL": self.installation.url, "PORTAL_TOKEN": self.users[user].token}
        return self.installation.env | own | settings

    def run(self, *arguments, source=(), **settings):
        return subprocess.run(
            [*COMMAND, *arguments],
            input=source if isinstance(source, str) else yaml.dump_all(source),
            env=self.environment(**settings),
            capture_output=True,
            text=True,
        )

    def report(self, *arguments, **options):
        done = self.run(*arguments, "--output", "json", **options)
        return done.returncode, json.loads(done.stdout)


@pytest.fixture(scope="module")
def ci(tmp_path_factory, live_cluster, sandbox):
    installation = Installation(tmp_path_factory.mktemp("client"), PORTAL_SYNC_INTERVAL="2")
    pipeline = Pipeline(installation, installation.add_users(USERS))
    platform = [
        documents.environment("dev"),
        documents.environment("prod", 1),
        documents.backend(),
        documents.cluster("client-1", "prod", live=live_cluster),
        *(documents.tenant(name, members=MEMBERS) for name in ("payments", "search", "shop")),
    ]
    with installation.serving():
        done = pipeline.run("apply", source=platform, user="admin")
        assert done.returncode == 0, done.stderr
        yield pipeline


def test_plan_and_apply_a_repository_of_several_tenants(ci, tmp_path):
    (tmp_path / "search").mkdir()
    (tmp_path / "search" / "a.yml").write_bytes(yaml.dump(mapping("a", "search")).encode("utf-16"))
    (tmp_path / "b.json").write_text(json.dumps(mapping("b", description="[red]tëxt")))
    foreign = [
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"tenant": "x"},
            "data": {"a": "hunter2"},
        },
        {"apiVersion": "getambassador.io/v3alpha1", "kind": "Mapping", "spec": {}},
        {"apiVersion": "portal.gloo.solo.io/v1", "kind": "Portal", "spec": {}},
        {"kind": "hunter2"},
    ]
    (tmp_path / "other.yaml").write_text(yaml.dump_all(foreign))
    plan = ci.run(
        "plan", tmp_path, FORCE_COLOR="1", TERM="xterm", NO_COLOR="", PYTHONIOENCODING="ascii"
    )
    assert plan.returncode == 2, plan.stderr
    assert "\x1b[32m  +  description: '[red]t\\xebxt'" in plan.stdout
    assert "1 Secret, 1 Mapping, 1 Portal, 1 other." in plan.stderr
    code, report = ci.report("apply", tmp_path)
    assert code == 0
    assert [(c["tenant"], c["state"]) for c in report["changes"]] == [
        ("payments", "committed"),
        ("search", "committed"),
    ]
    assert ci.run("plan", tmp_path).returncode == 0
    assert ci.run("plan", tmp_path, "--no-such-option").returncode == 1


def test_one_tenants_fault_names_its_file_and_spares_the_others(ci):
    source = [mapping("c", key="search/dev/c"), mapping("c", "search")]
    code, report = ci.report("apply", source=source)
    assert (code, [change["tenant"] for change in report["changes"]]) == (1, ["search"])
    (error,) = report["errors"]
    assert (error["document"], error["code"]) == ("stdin: Mapping payments/c", "key-not-granted")


def test_prune_stays_within_one_tenant_and_never_runs_on_a_doubt(ci):
    kept, other = mapping("kept", "shop"), mapping("other", "search")
    assert ci.run("apply", source=[kept, mapping("gone", "shop")]).returncode == 0
    for source, options in (
        ([kept, other], []),
        ([other], ["--tenant", "shop"]),
        (
            [kept, mapping("gone", "shop") | {"apiVersion": "v1", "kind": "Maping"}],
            ["--tenant=shop"],
        ),
        ("", ["--tenant", "shop"]),
    ):
        code, report = ci.report("apply", "--prune", *options, source=source)
        assert (code, report["changes"]) == (1, [])
    _, report = ci.report("apply", "--prune", "--tenant", "shop", source=[kept, other])
    (change,) = report["changes"]
    assert [(d["action"], d["name"]) for d in change["plan"]["documents"]] == [("remove", "gone")]


@pytest.mark.parametrize("user", ["admin", "ci"])
def test_an_export_applies_back_unchanged(ci, user):
    ci.run("apply", source=[mapping("exported", target={"immutable": True})])
    export = ci.run("export", user=user).stdout
    assert "name: exported" in export
    done = ci.run("apply", "--detailed-exit-code", source=export, user=user)
    assert done.returncode == 0, done.stderr


def test_the_export_of_a_tenant_without_mappings_applies_and_never_prunes(ci):
    ci.run("apply", source=[documents.tenant("new", members=MEMBERS)], user="admin")
    ci.run("apply", source=[mapping("kept", "shop")])
    export = ci.run("export", "--tenant", "new").stdout
    assert ci.run("plan", source=export).returncode == 0
    assert ci.run("plan", "--prune", "--tenant", "new", source=export).returncode == 0
    code, report = ci.report("apply", "--prune", "--tenant", "shop", source=export)
    assert (code, report["changes"], report["errors"][0]["code"]) == (1, [], "empty")


def in_background(ci, document, tmp_path):
    (tmp_path / "mapping.json").write_text(json.dumps(document))
    arguments = [*COMMAND, "apply", tmp_path, "--wait", "--timeout", "90", "-o", "json"]
    env = ci.environment(FORCE_COLOR="1", TERM="xterm")  # Colour alone brings no progress bar.
    job = subprocess.Popen(
        arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert job.stderr.readline() == "Waiting for approval from approver (0 of 1)\n"
    return job, ci.users["approver"].get("changes/", state="pending")["results"][0]


def test_wait_ends_when_the_secret_is_there(ci, live_cluster, sandbox, namespace, tmp_path):
    password = secrets.token_hex()
    sandbox.vault.put("payments/prod/waited", {"password": password})
    document = mapping("waited", to=["prod"], namespace=namespace, key="payments/prod/waited")
    job, change = in_background(ci, document, tmp_path)
    ci.users["approver"].approve(change)
    output, progress = job.communicate()
    assert job.returncode == 0, progress
    assert live_cluster.secret_values(namespace, "waited") == {"password": password}
    report = json.loads(output)
    assert (report["changes"][0]["state"], report["deliveries"][0]["state"]) == (
        "committed",
        "synced",
    )

    # The same mapping, delivered by hand to a cluster of which the portal knows nothing.
    export = ci.run("export", "--cluster", "edge", "--environment", "prod").stdout
    (plain,) = (d for d in yaml.safe_load_all(export) if d["metadata"]["name"] == "waited")
    live_cluster.create_namespace(elsewhere := f"{namespace}-edge")
    live_cluster.api.create(plain | {"metadata": plain["metadata"] | {"namespace": elsewhere}})
    values = wait_until(lambda: live_cluster.secret_values(elsewhere, "waited"), "the Secret")
    assert values == {"password": password}


def reject(ci, change, _):
    ci.users["approver"].call("POST", f"changes/{change['id']}/reject/", {"reason": "Not now"})


def overtake(ci, _, other):
    ci.users["approver"].approve(ci.users["ci"].apply(other))


def expire(ci, change, _):
    ci.installation.python(
        "from portal.changes import deciding, models\n"
        f"change = models.Change.objects.filter(id={change['id']!r})\n"
        "change.update(expires_at=change.get().created_at)\n"
        "deciding.expire_overdue()"
    )


def revise(ci, change, other):
    body = {"documents": json.dumps(other)}
    ci.users["approver"].approve(
        ci.users["ci"].call("POST", f"changes/{change['id']}/revise/", body)
    )


@pytest.mark.parametrize(
    ("end", "code", "words"),
    [
        (reject, "rejected", "Not now"),
        (overtake, "conflict", "payments/conflict"),
        (expire, "expired", "Propose it again"),
        (revise, "revised", "no longer holds this input"),
    ],
)
def test_wait_fails_if_its_input_can_no_longer_commit(ci, tmp_path, end, code, words):
    job, change = in_background(ci, mapping(code, to=["prod"]), tmp_path)
    end(ci, change, mapping(code, to=["prod"], description="Another"))
    (error,) = json.loads(job.communicate()[0])["errors"]
    assert (job.returncode, error["code"]) == (1, code)
    assert words in error["message"]


def test_a_terminal_shows_a_progress_bar_and_gets_its_cursor_back(ci, tmp_path):
    (tmp_path / "mapping.json").write_text(json.dumps(mapping("watched", to=["prod"])))
    screen, terminal = pty.openpty()
    arguments = [*COMMAND, "apply", tmp_path, "--wait", "--timeout", "90"]
    env = ci.environment(TERM="xterm", COLUMNS="120", PYTHONIOENCODING="utf-8", NO_COLOR="")
    job = subprocess.Popen(arguments, env=env, stdout=subprocess.DEVNULL, stderr=terminal)
    os.close(terminal)

    def shown_until(words):
        shown = b""
        with suppress(OSError):  # The job has closed its terminal.
            while words.encode() not in shown and (more := os.read(screen, 4096)):
                shown += more
        return shown.decode(errors="replace")

    assert "Waiting for approval from approver (0 of 1)" in shown_until("(0 of 1)")
    approver = ci.users["approver"]
    change = approver.get("changes/", state="pending")["results"][0]
    objection = {"text": "Why?", "digest": change["digest"]}
    approver.call("POST", f"changes/{change['id']}/request-changes/", objection)
    assert "changes requested by approver" in shown_until("requested by approver")
    reject(ci, change, None)
    last_frame, cursor, rest = shown_until("Not now").partition("\x1b[?25h")
    os.close(screen)
    assert "━" in last_frame
    assert (bool(cursor), "It ended as rejected" in rest, job.wait()) == (True, True, 1)


def test_wait_says_when_there_is_nothing_to_wait_for(ci):
    done = ci.run("apply", "--wait", source=[mapping("nowhere")])
    assert done.returncode == 0
    assert "warning: Mapping payments/nowhere reaches no cluster." in done.stderr


def test_wait_reports_a_timeout_and_then_the_cause_of_a_failure(ci, namespace):
    source = [mapping("missing", to=["prod"], namespace=namespace, key="payments/prod/missing")]
    code, report = ci.report("apply", "--wait", "--timeout", "0", source=source)
    assert (code, report["errors"][0]["code"]) == (1, "timeout")
    ci.users["approver"].approve(report["changes"][0])
    wait_until(lambda: ci.users["ci"].deliveries("missing")[0]["cause"] == "key-missing", "failure")
    code, report = ci.report("apply", "--wait", "--timeout", "1", source=source)
    assert (code, report["errors"][0]["code"]) == (1, "key-missing")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"PORTAL_URL": ""}, "Set PORTAL_URL"),
        ({"PORTAL_URL": "127.0.0.1:1"}, "Set PORTAL_URL"),
        ({"PORTAL_TOKEN": "hunter2 \n x"}, "Set PORTAL_TOKEN"),
        ({"PORTAL_TOKEN": "hunter2"}, "refused PORTAL_TOKEN"),
        ({"PORTAL_URL": "http://127.0.0.1:{}"}, "cannot be reached"),
    ],
)
def test_a_bad_setting_is_named(ci, settings, words):
    settings = {name: value.format(free_port()) for name, value in settings.items()}
    done = ci.run("plan", source=[mapping()], **settings)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert words in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("status", "words", "requests"),
    [
        (302, "redirects to '/elsewhere'", 1),
        (200, "not as the portal", 1),
        (429, "answered 429", 4),
    ],
)
def test_a_server_that_is_not_the_portal(ci, status, words, requests):
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Retry-After", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        done = ci.run("export", PORTAL_URL=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert (done.returncode, len(seen)) == (1, requests)
    assert words in done.stderr


def test_the_client_loads_neither_django_nor_pydantic():
    code = (
        "import sys, portal.cli.main, portal.client.applying, portal.client.exporting\n"
        "sys.exit(bool({'django', 'pydantic', 'celery'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
