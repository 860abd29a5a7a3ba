"""What `otif` exports."""
