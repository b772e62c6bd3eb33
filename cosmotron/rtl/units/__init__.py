"""One unit for each tile operator, on streams of beats."""
