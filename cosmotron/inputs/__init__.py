"""The files that users give and name: located YAML, tensors, and the limits on them."""
