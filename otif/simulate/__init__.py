"""Drawn traffic with exact tracks, for tests, pre-training and the demo."""
