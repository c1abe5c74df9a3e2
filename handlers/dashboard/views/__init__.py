"""What each page shows, as data. Its template and the API both start from that."""
