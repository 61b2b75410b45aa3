"""What a user asks for: the experiment, its recipe, and the presets that ship."""
