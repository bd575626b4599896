"""What a model's inputs take: signature, kinds, axes, presets and the shape profile."""
