"""The worker process: tasks, retries, heartbeats and the sweep."""
