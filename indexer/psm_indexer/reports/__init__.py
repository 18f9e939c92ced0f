"""Reading a collection out: its status, its findings and its exports."""
