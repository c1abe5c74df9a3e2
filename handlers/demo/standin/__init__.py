"""A stateful GitHub over loopback HTTP, for the demo and the tests.

`state` is what happens there, `shapes` is how GitHub words it, and the routes serve it.
"""
