"""The files that users give and name: YAML, Matrix Market, output paths, and size limits."""
