"""The base classes and records that plugins are written against."""
