"""Answers from tracks."""
