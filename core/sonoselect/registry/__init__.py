"""Finding, listing and checking plugins."""
