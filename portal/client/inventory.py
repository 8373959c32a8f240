"""The `draft` and `adopt` commands."""

import sys
import time
from argparse import Namespace

from portal.client.connection import Connection
from portal.client.errors import ClientError
from portal.client.output import write_data
from portal.documents.canonical import Json
from portal.documents.diffs import to_yaml_stream
from portal.documents.loading import EMPTY_LIST


def draft(arguments: Namespace) -> None:
    try:
        answer = Connection.from_environment().get("inventory/draft/", label=arguments.label)
    except ClientError as error:
        sys.exit(f"error: {error}")
    write_data(to_yaml_stream(answer["documents"] or [EMPTY_LIST]))
    for shared in answer["sharedKeys"]:
        readers = ", ".join(shared["tenants"])
        print(f"shared: {shared['key']} of {shared['backend']}, by {readers}", file=sys.stderr)
    for note in answer["notes"]:
        print(f"note: {note}", file=sys.stderr)


def adopt(arguments: Namespace) -> None:
    try:
        connection = Connection.from_environment()
        progress = _finished(connection, arguments)
    except ClientError as error:
        sys.exit(f"error: {error}")
    for adoption in progress["adoptions"]:
        outcome = (
            f"{connection.url}/changes/{adoption['changeId']}/" if adoption["changeId"] else ""
        )
        counts = f"{adoption['taken']:,} taken, {adoption['leftOut']:,} left out"
        print(f"{adoption['tenant']}: {counts} {outcome}".rstrip())
    for reason in progress["reasons"]:
        examples = ", ".join(reason["examples"])
        print(f"{reason['count']:,} left out [{reason['code']}]: {reason['message']} ({examples})")
    whole = progress["taken"] + progress["leftOut"]
    verb = "Would propose" if arguments.dry_run else "Proposed"
    print(f"{verb} {progress['taken']:,} of {whole:,} ExternalSecrets.")
    sys.exit(2 if progress["leftOut"] else 0)


def _finished(connection: Connection, arguments: Namespace) -> Json:
    body = {
        "confirmTracked": arguments.confirm_tracked,
        "wholeEnvironments": not arguments.each_cluster,
    }
    query = {"reason": arguments.reason, "ticket": arguments.ticket}
    dry_run = "true" if arguments.dry_run else None
    progress = connection.post("bulk-adoptions/", body, dry_run=dry_run, **query)
    path, deadline = f"bulk-adoptions/{progress['id']}/", time.monotonic() + arguments.timeout
    while progress["state"] == "reading":
        if time.monotonic() > deadline:
            message = f"Workers are still at it. Follow {connection.url}/inventory/{path}"
            raise ClientError.saying("timeout", message)
        time.sleep(1)
        progress = connection.get(path)
    return progress
