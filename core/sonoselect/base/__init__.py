"""The records, errors and base classes that plugins are written against."""
