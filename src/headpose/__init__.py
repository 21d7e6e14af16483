"""Train, compare and ship head-pose models."""
