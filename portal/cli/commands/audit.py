from portal.cli.commands import Commands


def add_to(commands: Commands) -> None:
    pass
