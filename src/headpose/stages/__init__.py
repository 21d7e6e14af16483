"""The table of stages, their keys, and one plain function for each."""
