"""From a query's text to the engine's DSL, in this order: `parse`, `reading`, `resolving`, `plan`, `compile`."""
