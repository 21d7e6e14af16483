"""A study's params.yaml, its project's paths, its plugins, and the presets."""
