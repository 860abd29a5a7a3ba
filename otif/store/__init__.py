"""The plan and run formats, and export."""
