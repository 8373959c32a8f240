"""Lists the workloads of a cluster, and keeps only the Secrets and keys that they name."""
