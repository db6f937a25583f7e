"""Feature steps: they select or transform features, and are fitted inside each fold."""
