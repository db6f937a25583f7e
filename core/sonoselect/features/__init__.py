"""Extracted features, computed once for each scan and cached by content."""
