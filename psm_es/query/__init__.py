"""From query text to engine DSL: `parse`, `reading`, `plan`, `compile`, in that order."""
