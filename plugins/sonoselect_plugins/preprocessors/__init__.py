"""Preprocessors: steps that change each scan as it is read."""
