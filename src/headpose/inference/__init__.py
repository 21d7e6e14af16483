"""Prediction from a model folder, with MTCNN and without torch."""
