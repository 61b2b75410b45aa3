"""Ou and Li's HASOC 2020 system. Its ablations are --hasoc-2020-only and --hasoc-together."""

from xhate_ray import Experiment, main

experiment = Experiment.load("hasoc")  # xhate_ray/spec/presets/hasoc.toml

if __name__ == "__main__":
    main(experiment)
