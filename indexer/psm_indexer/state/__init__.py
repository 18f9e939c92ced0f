"""What a collection keeps beside its documents, and who may change it."""
