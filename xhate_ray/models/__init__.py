"""Encoders and heads. They need torch and transformers alone, and hold no training logic."""
