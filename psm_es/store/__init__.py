"""What a collection keeps in the engine beside its documents."""
