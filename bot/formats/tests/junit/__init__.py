"""JUnit XML, in every dialect."""
