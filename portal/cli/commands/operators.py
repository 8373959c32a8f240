from portal.cli.commands import Commands, runs


def add_to(commands: Commands) -> None:
    parser = commands.add_parser(
        "operator-values", help="print the Helm values for an OperatorProfile, offline"
    )
    parser.add_argument("file", metavar="FILE", help="holds the profile; - for standard input")
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument("--chart", choices=["external-secrets", "reloader"], help="whose values")
    output.add_argument("--commands", action="store_true", help="print the install commands")
    output.add_argument("--terraform", action="store_true", help="print a Terraform file")
    parser.add_argument("--profile", metavar="NAME", help="needed if the file has several")
    runs(parser, "portal.cli.operators:print_values")
