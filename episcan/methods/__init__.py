"""The scan and the searches: a dataset and parameters in, results out."""
