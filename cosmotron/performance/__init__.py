"""Models of time, memory traffic and area."""
