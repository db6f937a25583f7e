"""The loader that MLflow imports. Each logged model stores the name of its module."""
