"""Every step of the guide to a month, with a tiny model and the demo's texts."""

import csv
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers import as_toml, command, sample_set
from tests.processes import free_port, started, wait_for
from tests.sweeps import run_once
from xhate_ray import Experiment
from xhate_ray.serving.models import ModelSource

GUIDE = (Path(__file__).parents[2] / "docs/month.md").read_text(encoding="utf-8")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")]


class Reader:
    """Someone who follows the guide, and labels what it picks."""

    def __init__(self, tiny_filter, capsys, stack):
        self.tiny_filter, self.capsys, self.stack = tiny_filter, capsys, stack
        self.environment, self.printed = os.environ | {"no_proxy": "*"}, {}
        sets = (sample_set(f"reviews.{language}.test") for language in ("en", "de"))
        posts = [pair for one in sets for pair in zip(one.texts, one.labels, strict=True)]
        pairs = itertools.islice(itertools.permutations(posts, 2), 0, None, 3)
        self.labels = {f"{a} {b}": max(x, y) for (a, x), (b, y) in pairs}
        self.write("last_week.csv", [["text"], *([text] for text in self.labels)])

    def write(self, name, rows):
        with open(name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)

    def edit(self, block):
        place, name = re.match(r"# At the (top|end) of (\S+)", block).groups()
        old = Path(name).read_text(encoding="utf-8")
        Path(name).write_text(block + old if place == "top" else f"{old}\n{block}", "utf-8")

    def type(self, line):
        words = shlex.split(line)
        if words[:2] == ["xhate", "serve"]:
            server = started("-m", "xhate_ray", *words[1:-1], log="server.log")
            self.server = self.stack.enter_context(server)
        elif line == "SERVER=$!":
            self.environment["SERVER"] = str(self.server.pid)
        elif words[:2] == ["xhate", "run"]:  # Other tests show that Ray does the same jobs.
            run_once(Experiment.load(words[2]), out="results/experiment")
        elif words[0] == "xhate":
            self.xhate(line, words[1:])
        else:
            self.printed[line] = self.shell(line)

    def shell(self, line):
        return subprocess.check_output(["bash", "-c", line], env=self.environment, text=True)

    def xhate(self, line, words):
        # A tiny model may have learnt nothing.
        words = [*words, "--force"] if words[0] == "export" else words
        before_file = words[: words.index(">")] if ">" in words else words
        code, self.printed[line], errors = command(self.capsys, *before_file)
        assert code == ("is clearly worse" in self.printed[line]), errors
        if words[0] == "init":
            as_toml(self.tiny_filter, Path("experiment.toml"))
        if words[0] == "pick":
            with open(words[-1], encoding="utf-8-sig") as file:
                texts = [row["text"] for row in csv.DictReader(file)]
            self.write(words[-1], [["text", "label"], *([x, self.labels[x]] for x in texts)])

    def last_printed(self, part):
        return [said for line, said in self.printed.items() if part in line][-1]


def test_the_month_goes_as_it_is_written(filtering, capsys, monkeypatch):
    monkeypatch.setattr("xhate_ray.export.agreement.MOST_POINTS_LOST", 100)
    port = str(free_port())
    with ExitStack() as stack:
        reader = Reader(
            filtering.replace(epochs=3, test=["forum"], languages=["en"], draws=1), capsys, stack
        )
        for kind, block in re.findall(r"(?s)```(\w+)\n(.*?)```", GUIDE.replace("8000", port)):
            if kind == "toml":
                reader.edit(block)
            else:
                for line in block.splitlines():
                    reader.type(line)

        def ask(text):
            body = shlex.quote(json.dumps({"texts": [text]}))
            return json.loads(reader.shell(f"curl -s -d {body} http://127.0.0.1:{port}/predict"))

        wait_for(lambda: "Now serving" in Path("server.log").read_text(), seconds=60)
        assert ask("a")["model"] == ModelSource(Path("model-2")).load().model_digest
        (answer,) = ask("see 1488")["answers"]
    assert (answer["action"], answer["list_entry"]) == ("hide", "1488")
    actions = [row["action"] for row in csv.DictReader(reader.last_printed("> ").splitlines())]
    shares = [100 * actions.count(action) / len(actions) for action in ("review", "hide")]
    assert shares == pytest.approx([1.5, 0.5], abs=0.2)
    assert "xhate_actions_total{" in reader.last_printed("/metrics")
    assert Path("changed.csv").exists()
