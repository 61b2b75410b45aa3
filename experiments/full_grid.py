"""Everything that XHate-999 reports, over the paper's grid. `--help` lists the options."""

from xhate_ray import Experiment, main

experiment = Experiment(
    name="full_grid",
    models=["bert-base-cased", "roberta-base", "bert-base-multilingual-cased", "xlm-roberta-base"],
    train=["wul", "trac", "gao", "all"],
    languages=["en", "de", "hr", "ru", "sq", "tr"],
    mlm=["none", "rand", "filt"],
    lr=[5e-6, 1e-5, 3e-5],
    dropout=[0.0, 0.1],
    batch_size=[16, 32],
)

if __name__ == "__main__":
    main(experiment)
