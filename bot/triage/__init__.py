"""From a job's log to a diagnosis."""
