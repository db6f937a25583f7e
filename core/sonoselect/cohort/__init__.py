"""From loaded samples to the patients and scans that a study uses."""
