"""Cuts what a service is given, live or recorded, into short pieces that are read like files."""
