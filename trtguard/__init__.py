"""trtguard builds TensorRT engines behind a personal-data gate."""
