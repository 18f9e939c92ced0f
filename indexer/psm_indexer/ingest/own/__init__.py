"""`index`: a folder or manifest, into an index of ours."""
