"""The detector's spot checks of a fast setting, within one span."""
