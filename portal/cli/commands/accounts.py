from portal.cli.commands import Commands, runs

_ROLES = ["platform-admin", "auditor"]


def add_to(commands: Commands) -> None:
    user = commands.add_parser("user", help="manage users")
    actions = user.add_subparsers(dest="action", required=True)
    for action, summary in (
        ("add", "add a user, and print a link for setting a password"),
        ("password-link", "print a new link for setting a password"),
        ("set-roles", "replace the installation roles that a user was given directly"),
        ("deactivate", "end a user's sessions, tokens and roles"),
        ("reactivate", "let a deactivated user sign in again"),
        ("reset-totp", "remove a user's second factor"),
        ("link", "link a user to a subject at the OpenID provider, and remove their password"),
        ("unlink", "remove that link"),
    ):
        parser = actions.add_parser(action, help=summary)
        parser.add_argument("name")
        if action in ("add", "set-roles"):
            parser.add_argument("--role", choices=_ROLES, action="append", default=[])
        elif action in ("deactivate", "reactivate"):
            parser.add_argument("--reason", default="", help="for the audit log")
        elif action == "link":
            parser.add_argument("subject", help="the provider's `sub` claim for this person")

    token = commands.add_parser("token", help="manage API tokens")
    actions = token.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="print a new personal token for a user")
    create.add_argument("name", help="the user's name")
    create.add_argument("--label", default="", help="what the token is for")
    create.add_argument("--days", type=int, help="how long it lasts (until it is revoked)")
    create.add_argument("--read-only", action="store_true", help="allow only reads and dry runs")
    for parser in (user, token):
        runs(parser, "portal.cli.accounts:run", database=True)
