"""The few forms of kernel that a model becomes, and how terms are fitted to each."""
