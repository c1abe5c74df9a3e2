"""From a report to Markdown, terminal text, JSON and CSV."""
