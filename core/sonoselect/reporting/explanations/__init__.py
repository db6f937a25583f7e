"""A page for each scan that a radiologist can read, and an index of those pages."""
