"""The regression that holds a design's RTL against numpy."""
