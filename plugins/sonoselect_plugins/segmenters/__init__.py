"""The built-in segmenter and its parts."""
