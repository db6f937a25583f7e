"""Cross-validation, its record, and the statistics of that record."""
