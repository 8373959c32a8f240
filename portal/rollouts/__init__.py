"""Changes that reach an environment wave by wave, or after its freeze."""
