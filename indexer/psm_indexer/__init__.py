"""Sources, training runs, bulk writing and evaluation."""
