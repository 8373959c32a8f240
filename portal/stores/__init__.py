"""The stores that the portal writes for tenants."""
