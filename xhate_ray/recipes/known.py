"""Find the recipes by the place of their files, so that adding one changes no other file."""

import pkgutil
from importlib import import_module

from xhate_ray import recipes
from xhate_ray.recipes.recipe import Recipe

for _entry in pkgutil.iter_modules(recipes.__path__):
    import_module(f"{recipes.__name__}.{_entry.name}{'.recipe' if _entry.ispkg else ''}")

RECIPES = dict(sorted(Recipe.kinds().items()))
