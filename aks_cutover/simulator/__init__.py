"""A stand-in for Azure that real clients talk to over HTTPS on loopback. It knows nothing of the app.

Comments mark each behaviour as recorded, documented or a guess. docs/simulator.md lists them.
"""
