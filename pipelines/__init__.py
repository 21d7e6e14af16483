"""The Kubeflow pipeline, and the commands that compile, run and submit it."""
