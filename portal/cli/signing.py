import sys
from argparse import Namespace

from portal.cli.accounts import COMMAND_LINE
from portal.cli.startup import plain_errors
from portal.evidence.keyring import load_keyring, rotate_key


@plain_errors()
def rotate(arguments: Namespace) -> None:
    if value := rotate_key(COMMAND_LINE):
        print(
            "Set PORTAL_SIGNING_KEY to this for every process, and restart them:", file=sys.stderr
        )
        print(value)
    else:
        print(f"The portal now signs with {load_keyring().signing.public}. Back up signing.key.")
