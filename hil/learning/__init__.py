"""Making policies, which needs `jounce[train]`, and comparing them, which does not."""
