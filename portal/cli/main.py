"""Reads the command line. Django is loaded only by the commands that need it."""

import argparse
import os
import sys
from collections.abc import Sequence

DEFAULT_PORT = 8000


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError("a port is a number from 1 to 65535")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="secret-portal",
        description="Map backend secrets to Kubernetes Secrets, with approvals and an audit log.",
        epilog="Django's own commands, such as migrate and check, work too.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", help="run the web server, a worker and the scheduler")
    serve.add_argument("--port", type=_port, default=DEFAULT_PORT, help="on 127.0.0.1 (8000)")

    demo = commands.add_parser("demo", help="the same, with a sandbox fleet and sample data")
    demo.add_argument("--port", type=_port, help="on 127.0.0.1 (8000, or else a free one)")
    demo.add_argument("--kubeconfig", metavar="FILE", help="use this cluster, not the sandbox's")

    user = commands.add_parser("user", help="manage local users")
    actions = user.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="add a user, and print a link for setting a password")
    add.add_argument("name")
    add.add_argument("--role", choices=["platform-admin", "auditor"], action="append", default=[])
    link = actions.add_parser("password-link", help="print a new link for setting a password")
    link.add_argument("name")

    token = commands.add_parser("token", help="manage API tokens")
    actions = token.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="print a new personal token for a user")
    create.add_argument("name", help="the user's name")
    create.add_argument("--label", default="", help="what the token is for")
    create.add_argument("--days", type=int, help="how long it lasts (until it is revoked)")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    if argv and argv[0] not in ("serve", "demo", "user", "token", "-h", "--help"):
        from django.core.management import execute_from_command_line

        execute_from_command_line(["secret-portal", *argv])
        return

    arguments = build_parser().parse_args(argv)
    if arguments.command == "demo":
        # The demo connects to clusters, so it is the workers' code, which the portal never imports.
        os.execv(sys.executable, [sys.executable, "-P", "-m", "syncapp.sandbox.demo", *argv])  # noqa: S606

    from portal.cli.startup import start_django

    start_django()
    if arguments.command == "serve":
        from portal.cli.serve import serve

        serve(arguments.port)
    else:
        from portal.cli.accounts import run

        run(arguments)
