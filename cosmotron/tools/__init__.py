"""Outside programs, and the cache of what they build. Nothing here knows a design."""
