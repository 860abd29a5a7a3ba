"""Sampling, the reference and the search for a setting."""
