"""Face detection with MTCNN, without torch."""
