"""What happens: reading results, comparing them and publishing the report."""
