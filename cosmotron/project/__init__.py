"""A generated design and its folder."""
