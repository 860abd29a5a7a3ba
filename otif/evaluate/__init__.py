"""Agreement and accuracy, for the tuner and the benchmark alike."""
