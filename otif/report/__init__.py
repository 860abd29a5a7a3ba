"""Pages and pictures that let people check a run by eye."""
