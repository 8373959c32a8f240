"""Which workloads name each delivered Secret."""
