"""Experiment files, from TOML to validated components."""
