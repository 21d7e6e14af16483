"""Files, images, tables and buckets."""
