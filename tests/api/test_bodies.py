"""How bodies arrive through the real web server."""

import http.client
import json
import socket
import sys
from contextlib import closing

import pytest

from portal.documents.loading import MAX_BYTES
from portal.processes import Children
from tests.support.documents import environment
from tests.support.processes import Installation

MEBIBYTE = b"#" * (2**20 - 1) + b"\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Yield the port, and the headers of a platform admin."""
    installation = Installation(tmp_path_factory.mktemp("portal"))
    token = installation.add_users({"admin": ["platform-admin"]})["admin"].token
    with socket.create_server(("127.0.0.1", 0)) as listener, Children() as children:
        gunicorn = [sys.executable, "-m", "gunicorn", "portal.wsgi", "--no-control-socket"]
        children.start(
            "the web server",
            [*gunicorn, "--threads", "4", "--bind", f"fd://{listener.fileno()}"],
            env=installation.env,
            log=installation.log,
            pass_fds=[listener.fileno()],
        )
        yield listener.getsockname()[1], {"Authorization": f"Bearer {token}"}


@pytest.fixture
def apply(server):
    """http.client sends everything before it reads, and sends an iterator in chunks."""
    port, authorization = server

    def send(body, headers=None, *, then_stop=False):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request("POST", "/api/v1/apply/", body, authorization | (headers or {}))
            if then_stop:
                connection.sock.shutdown(socket.SHUT_WR)
            response = connection.getresponse()
            answer = json.load(response)
            return response.status, answer.get("state") or answer["code"]

    return send


def source(name):
    return f"---\n{json.dumps(environment(name))}\n".encode()


def test_a_chunked_body_is_read_whole(apply):
    assert apply(iter([MEBIBYTE, source("chunked")])) == (200, "committed")


def test_a_body_at_the_limit_is_read(apply):
    assert apply(source("largest").ljust(MAX_BYTES, b"#")) == (200, "committed")


@pytest.mark.parametrize("send", [b"".join, iter])
def test_the_sender_of_too_much_gets_the_answer(apply, send):
    assert apply(send([MEBIBYTE] * 64)) == (413, "too-large")


def test_too_much_is_refused_from_its_length_alone(apply):
    assert apply(b"", {"Content-Length": str(MAX_BYTES + 1)}) == (413, "too-large")


def test_the_sender_of_a_large_body_learns_of_a_bad_token(apply):
    assert apply(MEBIBYTE * 15, {"Authorization": "Bearer wrong"}) == (401, "unauthenticated")


def test_a_body_that_was_cut_short_commits_nothing(apply):
    body = source("cut")
    as_chunk = b"%x\r\n%s\r\n" % (len(body), body)
    for sent, headers in (
        (body, {"Content-Length": str(len(body) + 100)}),
        (as_chunk, {"Transfer-Encoding": "chunked"}),
    ):
        assert apply(sent, headers, then_stop=True) == (400, "incomplete-body")
    assert apply(body) == (200, "committed")


@pytest.mark.parametrize("parameter", ["charset=hex", "charset=undefined", "charset*=nonsense''x"])
def test_a_charset_that_encodes_no_text_is_refused(apply, parameter):
    headers = {"Content-Type": f"application/yaml; {parameter}"}
    assert apply(source("odd"), headers) == (415, "unsupported-media-type")


@pytest.mark.parametrize("charset", ["utf-16", "nonsense"])
def test_any_other_charset_is_left_to_the_body(apply, charset):
    headers = {"Content-Type": f"application/yaml; charset={charset}"}
    assert apply(source(charset), headers) == (200, "committed")
