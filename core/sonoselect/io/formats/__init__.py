"""The files of annotation tools. Each module turns one format into annotated images."""
