"""The search for a mapping within a budget."""
