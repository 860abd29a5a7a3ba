"""The loop: spans commit detections, and one tracker reads them in order."""
