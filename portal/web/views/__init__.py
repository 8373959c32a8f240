"""One module for each group of pages. Views fetch, call the domain, and hold no rules."""
