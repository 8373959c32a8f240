"""The `webhooks` command, for what two-person administration keeps from any one admin."""

import sys
from argparse import Namespace

from portal.cli.accounts import COMMAND_LINE
from portal.notifications import networks
from portal.refusals import Refusal


def run(arguments: Namespace) -> None:
    try:
        networks.set_networks(COMMAND_LINE, arguments.ranges, keep=True)
    except Refusal as refusal:
        sys.exit(f"secret-portal: {refusal}")
    print("\n".join(networks.networks_for(COMMAND_LINE)))
