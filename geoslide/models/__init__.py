"""The model file, the graphs derived from it, and the session that runs them."""
