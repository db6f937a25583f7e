"""Regressions whose fitted states are plain arrays."""
