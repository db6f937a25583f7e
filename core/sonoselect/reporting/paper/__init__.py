"""The tables, figures and text that a manuscript needs, from a run's record alone."""
