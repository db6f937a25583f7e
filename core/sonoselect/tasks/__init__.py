"""Jobs beside an experiment: checking and fetching data, and exporting features."""
