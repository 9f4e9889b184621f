"""The process that decides. It imports neither a submission nor TensorFlow."""
