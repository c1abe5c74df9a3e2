"""Reports as JSON and CSV, for programs."""
