"""The values that every other part passes around."""
