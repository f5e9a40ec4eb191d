"""The job of top_p.rs in PyTorch, timed in the same way: top_p.py [ROWS VOCABULARY]."""

import statistics
import sys

import torch

P = 0.9
HOLD_CYCLES = 50_000_000


def sample(logits: torch.Tensor, chances: torch.Tensor) -> torch.Tensor:
    ordered, ranked = torch.sort(logits, dim=1, descending=True)
    mass = torch.softmax(ordered, dim=1).cumsum(dim=1)
    nucleus_end = torch.searchsorted(mass, P * mass[:, -1:])
    place = torch.searchsorted(mass, chances * mass.gather(1, nucleus_end))
    return ranked.gather(1, place)


def main() -> None:
    rows, vocabulary = map(int, sys.argv[1:] or ("64", "128256"))
    logits = (5.2 * torch.rand(4, rows, vocabulary, device="cuda") - 2.6).sum(dim=0)
    chances = torch.rand(rows, 1, device="cuda")
    sample(logits, chances)
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(15)]
    # The stream is kept busy while the calls are queued, so that the host's pace does not show.
    torch.cuda._sleep(HOLD_CYCLES)
    for start, end in spans:
        start.record()
        sample(logits, chances)
        end.record()
    torch.cuda.synchronize()
    median = statistics.median(start.elapsed_time(end) for start, end in spans)
    print(f"{rows} x {vocabulary} on {torch.cuda.get_device_name()}: {1e3 * median:.1f}µs")


if __name__ == "__main__":
    main()
