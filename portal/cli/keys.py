"""The `keys` command."""

import sys
from argparse import Namespace

from django.conf import settings

from portal.cli.startup import plain_errors, start_django
from portal.keyfiles import new_key
from portal.texts import counted

_STEPS = (
    "1. Restart every process with:",
    "2. Restart every process with this, and then run 'secret-portal keys reencrypt':",
    "3. Keep the earlier key for older backups, and restart every process with:",
)


@plain_errors()
def run(arguments: Namespace) -> None:
    if arguments.action == "generate":
        print(f"PORTAL_ENCRYPTION_KEY={new_key()}")
        print(f"PORTAL_SECRET_KEY={new_key(48)}")
        print(f"PORTAL_SIGNING_KEY={new_key()}")
        return
    start_django(checks_key=arguments.action != "accept-loss")
    from portal.cli.accounts import COMMAND_LINE
    from portal.operations import keys

    if arguments.action == "accept-loss":
        lost = counted(keys.accept_loss(COMMAND_LINE), "credential")
        print(f"The present key is the database's now. {lost} must be given again.")
    elif arguments.action == "reencrypt":
        print(f"The first key now encrypts {counted(keys.reencrypt(COMMAND_LINE), 'credential')}.")
    elif file := settings.ENCRYPTION_KEY_FILE:
        done = counted(keys.rotate_key_file(COMMAND_LINE, file), "credential")
        print(f"A new key encrypts {done}. Back up {file} again.")
    else:
        print("The key is in the environment, so nothing has changed yet.", file=sys.stderr)
        for instruction, variables in zip(_STEPS, keys.rotation_steps(), strict=True):
            print(instruction, *(f"{name}={value}" for name, value in variables.items()), sep="\n")
