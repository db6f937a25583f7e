"""Metrics, intervals and diagnostics. Only this package reads test labels."""
