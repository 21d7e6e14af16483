"""Augmentation, the training loop and checkpoints."""
