"""From the text of the recurrences to typed equations over tiles."""
