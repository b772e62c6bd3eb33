"""From `views` and `for_each` to one round's system and the steps around it."""
