"""Platforms against a reference."""
