"""Results for people: HTML pages, figures and MLflow."""
