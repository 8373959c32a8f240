def pages(portal, text):
    return [
        ("import", "payments-editor", "/import/"),
        ("import-without-role", "auditor", "/import/"),
        ("export", "admin", "/export/"),
    ]
