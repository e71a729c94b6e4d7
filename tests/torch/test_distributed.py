"""Two processes of DistributedDataParallel. Each runs this file as a script."""

import copy
import os
import subprocess
import sys

import torch
import torch.distributed as dist
from torch import nn

import frit.torch


class Model(nn.Module):
    """Inside DistributedDataParallel, Dynamo captures nothing of a bare `Sequential`."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(64, 600), nn.GELU(), nn.Linear(600, 600), nn.LayerNorm(600), nn.Linear(600, 10)
        )

    def forward(self, x):
        return self.layers(x)


def train(model, rank):
    optimiser, data = torch.optim.SGD(model.parameters(), 0.1), torch.Generator().manual_seed(rank)
    for _ in range(4):
        optimiser.zero_grad()
        x, labels = torch.randn(8, 64, generator=data), torch.randint(10, (8,), generator=data)
        nn.functional.cross_entropy(model(x), labels).backward()
        optimiser.step()
    return [each.detach() for each in model.parameters()]


def main(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = Model()
    # Small buckets make Dynamo split the graph, so that gradients travel while the rest are computed.
    ours, theirs = (
        nn.parallel.DistributedDataParallel(copy.deepcopy(model), bucket_cap_mb=1) for _ in range(2)
    )
    with frit.torch.profile() as profile:
        weights = train(torch.compile(ours, backend="frit"), rank)
    assert profile.frit_calls > 2 * 4, profile.frit_calls
    assert not profile.fallbacks
    torch.save((weights, train(theirs, rank)), f"{folder}/{rank}")
    dist.destroy_process_group()


def test_training_reaches_the_weights_of_eager_mode(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen([sys.executable, __file__, str(rank), tmp_path], env=environment) for rank in (0, 1)
    ]
    try:
        assert [process.wait(timeout=900) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    (first, eager), (second, _) = (torch.load(tmp_path / str(rank)) for rank in (0, 1))
    torch.testing.assert_close(first, eager)
    assert all(map(torch.equal, first, second))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
