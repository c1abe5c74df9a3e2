"""Blocks as Markdown, HTML or text. Only these escape."""
