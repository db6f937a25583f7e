"""Extractors: one family of features a file."""
