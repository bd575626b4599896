"""From cleared files to batches for a model's inputs."""
