"""How long `secret-portal convert` takes as its input grows, and how soon the client starts."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import yaml

from benchmarks.rig import print_table
from tests.convert.support import entry, external_secret
from tests.support.processes import COMMAND

SIZES = (1, 1250, 2500, 5000, 10_000)
TARGET = ["--tenant", "payments", "--backend", "vault", "--environment", "dev", "--mount", "kv"]


def manifests(count: int) -> str:
    """Every name is in ten namespaces with different keys, so each mapping must be renamed."""
    return yaml.dump_all(
        external_secret(
            f"db-{number // 10}",
            f"payments-{number % 10}",
            data=[entry(f"kv/data/payments/{number}", name) for name in ("user", "password")],
            target={"template": {"data": {"url": "db://{{ .user }}:{{ .password }}@db"}}},
        )
        for number in range(count)
    )


def timed(*arguments: str) -> tuple[float, str]:
    """Return the median of three runs, and the output."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env={})
        times.append(time.perf_counter() - started)
    return statistics.median(times), done.stdout + done.stderr


def main(sizes: Sequence[int] = SIZES) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "manifests.yaml")
        for count in sizes:
            file.write_text(manifests(count))
            seconds, output = timed("convert", str(file), *TARGET)
            assert output.count("kind: Mapping") == count, output[-500:]
            rows.append((f"convert, {count:,} manifests", f"{seconds:.2f} s"))
    seconds, output = timed("plan")
    assert "Set PORTAL_URL" in output, output
    rows.append(("plan, until it is ready to send", f"{seconds:.2f} s"))
    print_table("Conversion, start-up included", ("Command", "Median of 3"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.convert")
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES)
    main(parser.parse_args().sizes)
