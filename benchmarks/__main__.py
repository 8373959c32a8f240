import argparse

from benchmarks import delivery, fleet, pages

SUITES = {"delivery": delivery.main, "fleet": fleet.main, "pages": pages.main}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--only", choices=SUITES, action="append")
for suite in parser.parse_args().only or SUITES:
    SUITES[suite]()
