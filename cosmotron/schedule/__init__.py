"""`System` and mapping to `Network`."""
