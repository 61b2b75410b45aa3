"""The files for `ray up` against Ray's own schema and defaults, and finding a launched cluster."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from tests.helpers import PROJECT, command
from tests.processes import free_port
from xhate_ray import XhateError, pretrained
from xhate_ray.cluster import capacity, checks
from xhate_ray.cluster.submission import find_cluster
from xhate_ray.schedule.queue import Slot


def prepared(name):
    config = prepare_config(yaml.safe_load((PROJECT / name).read_text()))
    validate_config(config)
    return config


@pytest.mark.parametrize("name", ["cluster.yaml", "deploy/aws.yaml"])
def test_a_cluster_file_is_valid_and_keeps_none_of_rays_default_commands(name):
    config = prepared(name)
    assert all((PROJECT / source).exists() for source in config["file_mounts"].values())
    assert config["file_mounts"] == prepared("cluster.yaml")["file_mounts"]
    commands = str([config[key] for key in config if key.endswith("_commands")])
    assert not re.search(r"ray-wheels|anaconda|0\.0\.0\.0|ray start", commands)
    assert "node.sh install" in str(config["worker_setup_commands"])
    assert re.search(r"^ray==[\d.]+$", (PROJECT / "constraints.txt").read_text(), re.MULTILINE)


def test_aws_scales_spot_gpus_from_zero(tmp_path, monkeypatch):
    config = prepared("deploy/aws.yaml")
    workers = config["available_node_types"]["gpu"]
    assert workers["min_workers"] == 0
    assert workers["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    supply = capacity.supply(on_cluster=True)
    assert (supply.scales, supply.gpus) == (True, True)
    assert supply.can_bring(Slot(gpu=True, cpus=4))
    assert not supply.can_bring(Slot(gpu=True, cpus=5))


def test_aws_puts_every_node_into_the_subnets_that_the_user_names():
    types = prepared("deploy/aws.yaml")["available_node_types"].values()
    assert [kind["node_config"]["SubnetIds"] for kind in types] == [["SUBNET_ID"]] * 2


def test_aws_opens_only_ssh_to_the_world():
    assert "IpPermissions" not in prepared("deploy/aws.yaml")["provider"]["security_group"]
    # Without those, the rules are Ray's own. Importing its AWS module would need boto3.
    source = (Path(ray.__file__).parent / "autoscaler/_private/aws/config.py").read_text()
    (open_to_all,) = [part for part in source.split("\ndef ") if "0.0.0.0/0" in part]
    assert re.findall(r'"(?:From|To)Port": (\S+),', open_to_all) == ["22", "22"]


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["xhate"])
    (tmp_path / "ray").mkdir()
    return (PROJECT / "cluster.yaml").read_text().replace("HEAD_ADDRESS", "127.0.0.1")


def test_the_launched_cluster_is_found_until_it_is_taken_down(laptop, tmp_path):
    (tmp_path / "cluster.yaml").write_text(laptop.replace("127.0.0.1", "HEAD_ADDRESS"))
    assert find_cluster(None) is None
    with pytest.raises(XhateError, match="no filled-in copy"):
        find_cluster(tmp_path / "cluster.yaml")
    (tmp_path / "ray-config-1").write_text(json.dumps({"config": yaml.safe_load(laptop)}))
    for state, is_found in [("running", True), ("terminated", False)]:
        (tmp_path / "ray/cluster-xhate.state").write_text(
            json.dumps({"127.0.0.1": {"state": state}})
        )
        assert (find_cluster(None) is not None) == is_found


def test_a_cluster_that_does_not_answer_never_means_training_here(
    laptop, tmp_path, capsys, monkeypatch
):
    if not shutil.which("ssh"):
        pytest.skip("it needs an ssh client")
    (tmp_path / "cluster.yaml").write_text(
        laptop.replace("auth:", "auth:\n  ssh_proxy_command: 'false'")
    )
    code, _, error = command(capsys, "run", "demo")
    assert (code, "does not answer" in error, "--local" in error) == (2, True, True)
    code, said, error = command(capsys, "run", "demo", "--plan", "--json")
    assert (code, json.loads(said)["mlm_runs"], "for this machine" in error) == (0, 2, True)
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{free_port()}")
    assert "does not take this driver" in command(capsys, "doctor")[2]


def test_a_node_that_lacks_the_folder_a_model_or_a_corpus_is_told_the_cure(tiny, tmp_path):
    model = pretrained.inspect(tiny.models[0], Path(tiny.models[0]))
    with checks.expecting(tmp_path, [model], ["sample:tr"]) as expected:
        assert checks.problems_here(expected) == []
    lacking = replace(
        expected,
        versions=expected.versions | {"torch": "1.0"},
        models=(replace(model, location="owner/name"), replace(model, location="/absent")),
        corpora=("/absent.txt",),
    )
    problems = checks.problems_here(lacking, download=False)
    cures = ["ray up", "all nodes mount", "shared folder", "HF_HOME", "shared folder"]
    assert all(cure in problem for cure, problem in zip(cures, problems, strict=True))
