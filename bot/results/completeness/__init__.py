"""What should be here and is not. Every gap that no reader reports is found here."""
