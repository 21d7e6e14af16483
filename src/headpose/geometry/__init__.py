"""Rotations, angle conventions, their errors, and the crop."""
