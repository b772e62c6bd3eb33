"""What the passes hand on: the `System` of equations and the `Network` of processes."""
