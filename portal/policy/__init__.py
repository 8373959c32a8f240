"""What documents allow together: grants, templates, approval rules, and what widens them."""
