"""Number formats and their bit-accurate arithmetic."""
