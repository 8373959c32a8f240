"""The workers: everything that talks to clusters and backends."""
