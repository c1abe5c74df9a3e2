"""`paritybot send`. It runs on CI agents, and so needs only click and the standard library."""
