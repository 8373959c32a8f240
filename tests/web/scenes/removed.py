def pages(portal, text):
    return [("removed-mapping", "payments-editor", "/tenants/payments/mappings/retired/")]
