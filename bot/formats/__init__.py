"""Bytes to records and gaps, one file per format."""
