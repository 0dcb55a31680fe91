import pytest
import torch
from support import assert_same, random_layer

from pytpp.functional import linear_cross_entropy


@pytest.mark.parametrize(("rows", "num_types"), [(1, 1), (70, 22), (130, 1500)])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_equals_torchs(backend, dtype, rows, num_types, reduction):
    mask = torch.arange(rows) % 4 != 1
    types = torch.randint(num_types, (rows,)).where(mask, -100)

    def unfused(*layer):
        logits = 30 * torch.nn.functional.linear(*layer).double()
        return torch.nn.functional.cross_entropy(logits, types, reduction=reduction)

    def fused(hidden, weight, bias):
        return linear_cross_entropy(
            types, hidden, 30 * weight, 30 * bias, mask=mask, reduction=reduction
        )

    assert_same(fused, unfused, random_layer([rows], 21, num_types, dtype))
