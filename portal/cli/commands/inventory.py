from portal.cli.commands import Commands, runs

_CONNECTION = "PORTAL_URL and PORTAL_TOKEN name the portal and a platform admin."


def add_to(commands: Commands) -> None:
    draft = commands.add_parser(
        "draft",
        help="print the Backends and Tenants that would cover the inventory",
        epilog=f"{_CONNECTION} Edit the output, and apply it.",
    )
    draft.add_argument("--label", help="one tenant for each value of this label of namespaces")
    runs(draft, "portal.client.inventory:draft")

    adopt = commands.add_parser(
        "adopt",
        help="propose the adoption of every tenant's unmanaged ExternalSecrets",
        epilog=f"{_CONNECTION} Exit codes: 0 all are taken, 2 some are left out, 1 error.",
    )
    adopt.add_argument("--dry-run", action="store_true", help="only give the counts and reasons")
    adopt.add_argument(
        "--confirm-tracked", action="store_true", help="take them from Argo CD, Flux or Helm"
    )
    adopt.add_argument(
        "--each-cluster", action="store_true", help="name each cluster, and no whole environment"
    )
    adopt.add_argument("--reason", help="why, for reviewers and the audit log")
    adopt.add_argument("--ticket", help="the changes' ticket")
    adopt.add_argument(
        "--timeout", type=int, default=1800, metavar="SECONDS", help="how long to wait (1800)"
    )
    runs(adopt, "portal.client.inventory:adopt")
