import sys
from argparse import Namespace

from portal.cli.accounts import COMMAND_LINE
from portal.evidence.keyring import load_keyring, rotate_key
from portal.refusals import Refusal


def rotate(arguments: Namespace) -> None:
    try:
        value = rotate_key(COMMAND_LINE)
    except (Refusal, OSError) as error:
        sys.exit(f"secret-portal: {error}")
    if value:
        print(
            "Set PORTAL_SIGNING_KEY to this for every process, and restart them:", file=sys.stderr
        )
        print(value)
    else:
        print(f"The portal now signs with {load_keyring().signing.public}. Back up signing.key.")
