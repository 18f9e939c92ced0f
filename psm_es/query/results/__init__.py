"""What a search returns: a page of hits, facets and reasons."""
