"""Comparisons of tests, platforms and benchmarks."""
