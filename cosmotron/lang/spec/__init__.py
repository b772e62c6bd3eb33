"""The keys of a spec, and the overrides that are layered on them."""
