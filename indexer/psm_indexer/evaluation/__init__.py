"""How well a collection is ranked and annotated, beside the baselines."""
