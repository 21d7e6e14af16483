"""The stages on machines that share nothing but a bucket."""
