"""Creating the App, and checking that all around it is in order."""
