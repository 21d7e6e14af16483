"""One plain function for each stage of the pipeline."""
