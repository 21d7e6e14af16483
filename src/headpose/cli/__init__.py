"""The `headpose` command: its arguments, and what it prints."""
