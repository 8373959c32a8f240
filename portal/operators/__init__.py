"""What a cluster has installed for the portal: operators, roles and the admission policy."""
