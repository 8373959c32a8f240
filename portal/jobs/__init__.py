"""Background work other than passes, as rows that workers claim."""
