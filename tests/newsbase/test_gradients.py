import subprocess
import sys

from pipelines.runtime.session import PRIVATE

WORKER = """
import sys, torch, torch.distributed as dist
from newsbase.training import gradients
from newsbase.training.optimizer import WordTable

rank = int(sys.argv[1])
dist.init_process_group("gloo", f"file://{sys.argv[2]}", world_size=2, rank=rank)
table, bias = torch.nn.Parameter(torch.ones(5000, 2)), torch.nn.Parameter(torch.ones(1))
words = WordTable(9, 2)
loss = 4 * table[[7, 100 + rank]].sum() + words(torch.tensor([0, 0, 1 + rank])).sum()
(loss + (bias.sum() if rank else 0)).backward()
sent = gradients.average([table, bias, words.weight])
print(sent, table.grad[[7, 100, 101], 0].tolist(), table.grad.sum().item(), bias.grad.item())
print(words.weight.grad.to_dense()[:4, 0].tolist())
"""


def test_two_workers_get_the_mean_and_send_only_touched_rows(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", PRIVATE["GLOO_SOCKET_IFNAME"])
    commands = ([sys.executable, "-c", WORKER, rank, tmp_path / "store"] for rank in "01")
    workers = [subprocess.Popen(each, stdout=subprocess.PIPE, text=True) for each in commands]
    for worker in workers:
        *_, dense, sparse = worker.communicate(timeout=60)[0].splitlines()
        assert dense == f"{4 * (5000 + 3 * 2 + 1) + 3 * (8 + 8)} [4.0, 2.0, 2.0] 16.0 0.5"
        assert sparse == "[2.0, 0.5, 0.5, 0.0]"
