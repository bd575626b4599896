"""One rewriter for each format. `formats.registry` says which, and `interface` what one is."""
