"""From a commit's artifacts to its results, with their gaps."""
