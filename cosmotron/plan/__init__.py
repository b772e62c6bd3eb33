"""The micro-architecture as plain data, which back ends build and models add up."""
