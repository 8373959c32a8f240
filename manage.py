#!/usr/bin/env python
"""The same commands as `secret-portal`, and Django's own."""

from portal.cli.main import main

if __name__ == "__main__":
    main()
