"""The scheduler: turns a `System` under its mapping into a `Network`.

A point is one iteration, that is, one tile number for each index. The passes are, in order:

`statements` finds the points at which each equation is needed, and the dependences between them.
`order` nests the loops so that each value is made before it is read, if need be after `skew` has
changed the indices. `graph` breaks the equations into operators, and `rate_match` gives each a
width. `blocking` chooses how many tiles a PE interleaves. `timeline` gives each point a timestamp,
which says when and in which PE it runs. `routing` places the operators and connects them, `depths`
sizes the channels, and `loops` turns sets of timestamps into loops and guards. `build` calls them
all.
"""

from cosmotron.schedule.build import build_network

__all__ = ["build_network"]
