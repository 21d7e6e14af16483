"""Readers, rendered heads, shards, checks and splits."""
