import mpmath
import pytest
import torch
from support import assert_matches_reference, random_gaps

from pytpp.functional import expdecay_integral, gompertz_integral

HAZARDS = {
    gompertz_integral: lambda s, rate, growth: rate * mpmath.exp(growth * s),
    expdecay_integral: lambda s, base, jump, decay: base + jump * mpmath.exp(-decay * s),
}


@pytest.mark.parametrize(("integral", "count"), [(gompertz_integral, 2), (expdecay_integral, 3)])
class TestIntegrals:
    @pytest.mark.parametrize("last", [-30, -8, -1, 0, 2.5])
    def test_equals_quadrature(self, backend, dtype, integral, count, last):
        theta = [*[-0.5, 1.25][: count - 1], last]
        expected = mpmath.quad(lambda s: HAZARDS[integral](s, *map(mpmath.exp, theta)), [0, 1.5])
        actual = integral(*torch.tensor([1.5, *theta], dtype=dtype))
        tolerance = 1e-5 if dtype == torch.float32 else 1e-12
        assert actual.item() == pytest.approx(float(expected), rel=tolerance)

    def test_broadcasts_and_matches_the_reference(self, native, dtype, integral, count):
        theta = [torch.randn(7, dtype=dtype).mul(0.5).requires_grad_() for _ in range(count)]
        assert_matches_reference(integral, (random_gaps(9, 1, dtype=dtype), *theta))
