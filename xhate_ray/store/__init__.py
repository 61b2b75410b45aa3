"""The results folder, which is the truth: all else can be rebuilt from it."""
