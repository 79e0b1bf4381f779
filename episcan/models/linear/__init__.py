"""The model of a quantitative trait."""
