import os

import pytest
import torch

from xhate_ray.cluster.checks import compiler_problem
from xhate_ray.training.hardware import Hardware, accelerate
from xhate_ray.training.precision import gains_from_bf16


@pytest.mark.parametrize(
    ("vendor", "flags", "gains"),
    [
        ("AuthenticAMD", "avx2 avx512f avx512_bf16", True),
        ("AuthenticAMD", "avx2", False),
        ("GenuineIntel", "avx2 avx512f avx512_bf16 amx_bf16 amx_tile", True),
        ("GenuineIntel", "avx2 avx512f avx512_bf16", False),
        ("GenuineIntel", "avx2 avx512f", False),
    ],
)
def test_a_cpu_gets_bf16_only_where_that_is_faster(vendor, flags, gains):
    assert gains_from_bf16(f"vendor_id\t: {vendor}\nflags\t\t: {flags}\n") == gains


def test_a_launchers_variables_do_not_reach_a_trial(monkeypatch):
    variables = {
        "ACCELERATE_GRADIENT_ACCUMULATION_STEPS": "4",
        "ACCELERATE_DYNAMO_BACKEND": "eager",
        "ACCELERATE_TORCH_DEVICE": "meta",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with accelerate(Hardware(), "fp32", print) as accelerator:
        assert (accelerator.gradient_accumulation_steps, accelerator.device.type) == (1, "cpu")
        assert accelerator.state.dynamo_plugin.backend == "NO"
    assert variables.items() <= os.environ.items()


def test_a_trial_waits_for_no_other_rank_of_an_mpi_job(monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setattr(
        "torch.distributed.init_process_group", lambda *_, **__: pytest.fail("it waits")
    )
    with accelerate(Hardware(), "fp32", print) as accelerator:
        assert accelerator.num_processes == 1


def test_a_gpu_trial_runs_without_tf32_or_cudnn_attention():
    torch.backends.cuda.enable_cudnn_sdp(True)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    with accelerate(Hardware(gpu=True), "fp32", print):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert not torch.backends.cudnn.allow_tf32
        assert torch.get_float32_matmul_precision() == "highest"


def test_a_missing_compiler_or_header_is_named_with_its_cure(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sysconfig.get_path", lambda name: tmp_path)
    assert "needs a C compiler. Install gcc" in compiler_problem()
    (tmp_path / "clang").touch(0o755)
    assert "Python.h). Install them" in compiler_problem()
    (tmp_path / "Python.h").touch()
    assert compiler_problem() is None
    monkeypatch.setenv("CC", "icc")
    assert '"icc" that CC names' in compiler_problem()
