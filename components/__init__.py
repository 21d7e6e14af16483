"""Kubeflow components: one for each stage."""
