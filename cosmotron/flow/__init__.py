"""Everything between the compiler and its user: design folders, tools, caches and simulations."""
