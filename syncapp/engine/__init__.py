"""Observes a cluster, decides and writes, with plain data and no Django."""
