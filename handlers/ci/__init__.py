"""Inside a GitHub Actions job: what the runner tells us, and what we tell it."""
