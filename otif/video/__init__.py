"""Finding, indexing and decoding video files."""
