"""`paritybot doctor --repo`: what the bot would find in a repository's latest runs."""
