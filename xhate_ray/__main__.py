from xhate_ray.cli import xhate

xhate()
