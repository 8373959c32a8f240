"""What is wanted, and who may want it. Never connects to a cluster or a backend."""

from portal import compat

compat.install()
