"""`.github/paritybot.yml`: its keys, and reading it."""
