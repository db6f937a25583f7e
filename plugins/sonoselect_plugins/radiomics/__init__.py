"""The 2-D features of the Image Biomarker Standardisation Initiative (IBSI), under its tags."""
