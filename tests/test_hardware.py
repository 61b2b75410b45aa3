import pytest

from xhate_ray.training.hardware import gains_from_bf16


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
