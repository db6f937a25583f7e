"""Splits, the fold loop and the run folder."""
