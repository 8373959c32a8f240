"""Environments, clusters and backends."""
