"""The workers: everything that talks to clusters and backends."""

import portal  # noqa: F401  It keeps this package's released names importable too.
