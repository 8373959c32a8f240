"""A stand-in for the External Secrets Operator, for tests and the demo. It is not ESO.

It imitates what ESO 2.9.0 was recorded doing with Vault. Its status and Event texts are ESO's,
because the portal classifies them. Events can quote a value, as ESO's can; the log never does.
"""
