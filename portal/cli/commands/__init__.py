"""The arguments of each command. These modules import little, so that a command starts quickly.

Each has `add_to(commands)`, and names the function that does the work with `runs`.
"""

import argparse
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def runs(parser: argparse.ArgumentParser, function: str, *, database: bool = False) -> None:
    """`function` is MODULE:NAME and takes the arguments. With `database`, Django starts first."""
    parser.set_defaults(function=function, needs_database=database)
