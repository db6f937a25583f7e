"""Loaders: one data layout a file."""
