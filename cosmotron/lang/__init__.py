"""Text to `System`: typed equations with source positions."""
