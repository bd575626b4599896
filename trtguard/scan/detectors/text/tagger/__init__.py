"""The multilingual tagger, which finds names and addresses that no label points to."""
