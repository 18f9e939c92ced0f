"""Multimodal image ranking for Elasticsearch and OpenSearch."""
