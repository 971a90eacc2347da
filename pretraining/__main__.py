"""Pretrain the network. The same command, run again, goes on from its last checkpoint."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from napari_flim_mbnet.flim.network.torch_network import TorchNetwork
from pretraining import specimens
from pretraining.crops import Crops
from pretraining.dice import Dice
from pretraining.training import Training


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m pretraining", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder of sets, each with train/images and train/masks")
    add("-o", "--output", type=Path, required=True, help="a folder for checkpoint and weights")
    add("--leave-out", nargs="*", default=[], metavar="SET", help="sets to keep for validation")
    add("--start", type=Path, help="weights to start from")
    add("--steps", type=int, default=20_000)
    add("--rate", type=float, default=0.006, help="the highest learning rate")
    add("--episodes", type=int, default=32, help="specimens in a step, each with three crops")
    add("--real", type=float, default=0.4, help="the share of the episodes with real images")
    add("--side", type=int, default=160, help="of a crop, a multiple of 16")
    add("--layouts", type=int, default=1500, help="the number of synthetic label images")
    add("--minutes", type=float, default=float("inf"), help="pause after this time")
    add("--seed", type=int, default=0)
    return parser.parse_args()


def load_crops(options: argparse.Namespace) -> Crops:
    sources = specimens.sources(options.data, options.leave_out)
    seeds = [(options.seed, index) for index in range(options.layouts)]
    specimens.synthetic_specimen(seeds[0])  # compiles once, for all processes
    with ProcessPoolExecutor() as pool:
        loaded = pool.map(specimens.real_specimen, sources)
        synthetic = list(pool.map(specimens.synthetic_specimen, seeds, chunksize=4))
    real = [(source.kind, found) for source, found in zip(sources, loaded, strict=True) if found]
    print(f"{len(real)} real images of", *dict(real), flush=True)
    return Crops(real, synthetic, device())


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def main() -> None:
    options = parse()
    deadline = time.monotonic() + 60 * options.minutes
    crops = load_crops(options)
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    network = TorchNetwork()
    if options.start:
        network.load_state_dict(load_file(options.start))
    network.to(device(), memory_format=torch.channels_last)
    training = Training(
        network, crops, Dice(options.episodes, options.side, device()), options.real
    )
    options.output.mkdir(parents=True, exist_ok=True)
    checkpoint = options.output / "checkpoint.pt"
    if checkpoint.exists():
        training.resume(checkpoint)
    training.run(options.steps, options.rate, options.seed, checkpoint, deadline)
    weights = {name: array.half().contiguous() for name, array in network.state_dict().items()}
    save_file(weights, options.output / "weights.safetensors")
    print(f"{training.step} of {options.steps} steps are done.")


if __name__ == "__main__":
    main()
