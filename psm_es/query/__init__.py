"""From a query's text to hits, in order: `syntax`, `reader`, `cutoff`, `compile`, `results`."""
