"""A model's graph, prepared for rewriting, and what can be measured on it."""
