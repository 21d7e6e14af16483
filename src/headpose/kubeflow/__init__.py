"""The stages in pods that share nothing but a bucket, and the client of Kubeflow's API."""
