"""Talking to Elasticsearch and OpenSearch, and running a local one."""
