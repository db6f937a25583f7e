"""Trained models: fitting, saving, applying, explaining and serving them."""
