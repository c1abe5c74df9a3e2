"""Tests against their baseline."""
