"""The built-in studies, and `headpose init`."""
