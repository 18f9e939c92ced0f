"""From a query's text to hits, in order: `parse`, `reading`, `resolving`, `roles`, `plan`, `compile`, `search`."""
