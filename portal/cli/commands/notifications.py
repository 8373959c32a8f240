from portal.cli.commands import Commands, runs


def add_to(commands: Commands) -> None:
    webhooks = commands.add_parser("webhooks", help="manage where webhooks may be sent")
    actions = webhooks.add_subparsers(dest="action", required=True)
    allow = actions.add_parser("allow", help="let webhooks reach more private addresses")
    allow.add_argument("ranges", nargs="+", metavar="RANGE", help="such as 10.20.0.0/16")
    runs(webhooks, "portal.cli.notifications:run", database=True)
