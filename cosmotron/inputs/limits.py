"""How large a spec may be. Anything past these is refused at once."""

FILE_BYTES = 256 * 1024
NESTING = 16
ALIASES = 100
VALUES = 10_000
"""YAML values in one file, counting each as often as aliases repeat it."""
NAME_LENGTH = 64
INDICES = 8
TENSOR_AXES = 8
EQUATIONS = 256
EXPRESSION_DEPTH = 64
OPERATIONS = 1024
"""Operators in one equation, once it is lowered."""
CLAUSES = 64
"""Alternatives in a condition, once it is written as an `or` of `and`s."""
DOMAIN_ALTERNATIVES = 13
"""Alternatives in the domain, if it also names more parameters than this."""
PIECES = 128
"""Convex pieces in the set of points where an equation applies, if parameters shape that set."""
SET_OPERATIONS = 60_000_000
"""Steps that isl may take to schedule a spec, as it counts them: allocations and pivots."""
PES = 128 * 128
TILE_LENGTH = 4096
TILE_ELEMENTS = 1 << 20
MERGED_ELEMENTS = 1024
"""Those in the shift register of a loader that merges several axes into one row."""
MULTIPLIERS = 4096
"""Multipliers of one `@`."""
PORTS = 16
"""AXI masters."""
CLOCK_MHZ = 5000
