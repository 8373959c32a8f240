from portal.cli.commands import Commands, runs


def add_to(commands: Commands) -> None:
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
    for parser in (user, token):
        runs(parser, "portal.cli.accounts:run", database=True)
