"""Benchmark results, one file per format."""
