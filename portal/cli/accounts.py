"""The `user` and `token` commands. Whoever runs them has the database, so acts as the system."""

import sys
from argparse import Namespace

from django.conf import settings

from portal.accounts import second_factor, tokens, users
from portal.actors import Actor
from portal.cli.serve import portal_address
from portal.cli.startup import plain_errors
from portal.refusals import NotFound
from portal.tenants import people

COMMAND_LINE = Actor.system("command line")


@plain_errors()
def run(arguments: Namespace) -> None:
    name = arguments.name
    try:
        _act(arguments, name)
    except NotFound:
        sys.exit(f"secret-portal: there is no user {name}. Run: secret-portal user add {name}")


def _act(arguments: Namespace, name: str) -> None:
    match arguments.action:
        case "create":
            _, secret = tokens.create_token(
                COMMAND_LINE,
                name,
                label=arguments.label,
                days=arguments.days,
                read_only=arguments.read_only,
            )
            print(secret)
        case "add":
            _print_password_link(users.add_user(COMMAND_LINE, name, arguments.role).username)
        case "password-link":
            _print_password_link(name)
        case "set-roles":
            users.set_roles(COMMAND_LINE, name, arguments.role)
        case "deactivate":
            people.deactivate(COMMAND_LINE, name, reason=arguments.reason)
        case "reactivate":
            people.reactivate(COMMAND_LINE, name, reason=arguments.reason)
        case "reset-totp":
            second_factor.reset(COMMAND_LINE, name)
        case "link":
            if not settings.OIDC_ISSUER:
                sys.exit("secret-portal: set PORTAL_OIDC_ISSUER as it is for the web server.")
            people.link(COMMAND_LINE, name, settings.OIDC_ISSUER, arguments.subject)
        case "unlink":
            people.unlink(COMMAND_LINE, name)


def _print_password_link(name: str) -> None:
    path = users.issue_password_link(COMMAND_LINE, name)
    print(f"This link sets the password of {name}, once and within three days:", file=sys.stderr)
    print(portal_address() + path)
