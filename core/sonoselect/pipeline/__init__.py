"""Fitting, applying, saving and loading a pipeline."""
