"""The `user` and `token` commands. Whoever runs them has the database, so acts as the system."""

import sys
from argparse import Namespace

from portal.accounts import tokens, users
from portal.actors import Actor
from portal.cli.serve import portal_address
from portal.refusals import NotFound, Refusal

COMMAND_LINE = Actor.system("command line")


def run(arguments: Namespace) -> None:
    name = arguments.name
    try:
        if arguments.command == "token":
            _, secret = tokens.create_token(
                COMMAND_LINE, name, label=arguments.label, days=arguments.days
            )
            print(secret)
            return
        if arguments.action == "add":
            name = users.add_user(COMMAND_LINE, name, arguments.role).username
        path = users.issue_password_link(COMMAND_LINE, name)
    except NotFound:
        sys.exit(f"secret-portal: there is no user {name}. Run: secret-portal user add {name}")
    except Refusal as refusal:
        sys.exit(f"secret-portal: {refusal}")
    print(f"This link sets the password of {name}, once and within three days:", file=sys.stderr)
    print(portal_address() + path)
