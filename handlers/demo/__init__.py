"""The real server against a GitHub stand-in."""
