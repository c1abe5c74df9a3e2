"""GitHub's REST API, in terms of the model."""
