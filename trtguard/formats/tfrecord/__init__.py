"""TensorFlow's TFRecord files: their framing, and the messages in their records."""
