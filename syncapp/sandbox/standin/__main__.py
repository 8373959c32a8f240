"""Runs the operator stand-in against one cluster, until it is told to stop."""

import argparse
import logging
import signal
import sys
import threading
from pathlib import Path

from syncapp.sandbox import kubeconfig
from syncapp.sandbox.api import served_eso_version
from syncapp.sandbox.standin.operator import StandIn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kubeconfig", type=Path)
    parser.add_argument("--ready-file", type=Path, help="created once the watches are running")
    parser.add_argument("--guest", action="store_true", help="add no finalizer, adopt no Secret")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s operator stand-in: %(message)s")

    # A normal exit lets the kubeconfig loader remove its temporary files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    thread_died = threading.Event()

    def on_thread_error(failure: threading.ExceptHookArgs) -> None:
        logging.error("a thread ended with %s", failure.exc_type.__name__)
        thread_died.set()

    threading.excepthook = on_thread_error

    api = kubeconfig.connect(kubeconfig.read_current_context(options.kubeconfig)).api
    if (api_version := served_eso_version(api)) is None:
        sys.exit("The operator stand-in needs ESO's CRDs, and this cluster has none.")
    StandIn(api, api_version, guest=options.guest).start()
    logging.info("watching %s; this is not the External Secrets Operator", api_version)
    if options.ready_file:
        options.ready_file.touch()
    thread_died.wait()
    sys.exit(1)


if __name__ == "__main__":
    main()
