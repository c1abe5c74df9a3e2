"""From GitHub and the store to evidence."""
