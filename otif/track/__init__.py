"""Boxes to tracks."""
