"""The ways to make a classifier. Each is one folder or one file, and `known.py` finds them.

In a folder, `recipe.py` has the settings and constants, and `steps.py` what a plan holds. Those two
import the rest only when it is called, so that a plan needs no torch.
"""
