import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmark.ssl.fitting import seeded
from earmark.ssl.networks.layers import pad_batch
from earmark.ssl.networks.tcdcn import CausalStack, Tcdcn
from earmark.ssl.networks.tdnn import Tdnn

NETWORKS = {
    "tdnn": lambda: Tdnn(6, 3, width=16, dropout=0),
    "tcdcn": lambda: Tcdcn(6, 3, width=16, dropout=0),
    "strided tcdcn": lambda: Tcdcn(6, 3, width=16, dropout=0, stride=4),
}


def used(make):
    """With every weight and batch statistic away from its initial value."""
    with seeded(0):
        network = make()
        for parameter in network.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
        network(*pad_batch([torch.randn(30, 6) + 1 for _ in range(4)]))
    return network.eval()


@pytest.mark.parametrize("changed", [0, 17, 59])
def test_the_tcdcns_convolutions_see_31_frames_and_none_of_the_future(changed):
    stack = used(lambda: CausalStack(6, 16, dropout=0)).double()
    frames, mask = pad_batch([torch.linspace(-1, 1, 360).reshape(60, 6).double()])
    other = frames.clone()
    other[:, :, changed] += 1
    differs = (stack(frames, mask) != stack(other, mask)).any(dim=1)[0]
    assert differs.nonzero().ravel().tolist() == list(range(changed, min(60, changed + 31)))


@pytest.mark.parametrize("name", NETWORKS)
@given(st.lists(st.integers(1, 50), min_size=2, max_size=4))
def test_padding_and_batch_mates_change_no_clips_result(name, lengths):
    network = used(NETWORKS[name])
    with seeded(1):
        clips = [torch.randn(length, 6) for length in lengths]
    frames, mask = pad_batch(clips)
    together = network(frames.masked_fill(~mask[:, None], 99), mask)
    torch.testing.assert_close(
        together, torch.cat([network(*pad_batch([clip])) for clip in clips]), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_padding_stays_out_of_the_batch_statistics_in_training(name):
    network = used(NETWORKS[name]).train()
    with seeded(1):
        frames, mask = pad_batch([torch.randn(20, 6), torch.randn(9, 6)])
    longer = [torch.nn.functional.pad(each, (0, 40)) for each in (frames, mask)]
    torch.testing.assert_close(network(frames, mask), network(*longer), atol=1e-4, rtol=1e-4)


def test_the_tdnn_has_the_x_vectors_shape():
    network = Tdnn(80, 41)
    shapes = [(layer.out_channels, *layer.kernel_size, *layer.dilation) for layer in network.convolutions]
    assert shapes == [(512, 5, 1), (512, 3, 2), (512, 3, 3), (512, 1, 1), (1500, 1, 1)]
    assert network.embedding[1].weight.shape == (512, 3000)
