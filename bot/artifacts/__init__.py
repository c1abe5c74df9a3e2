"""From archives, folders and buckets to parsed contents."""
