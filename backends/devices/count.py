"""Counts GPUs from the driver's files, which is quick and loads no runtime."""

import os
from pathlib import Path


def amd_gpus() -> int:
    if not Path("/dev/kfd").exists():
        return 0
    # The topology lists CPUs too, with a GPU id of 0.
    ids = Path("/sys/class/kfd/kfd/topology/nodes").glob("*/gpu_id")
    present = sum(path.read_text().strip() != "0" for path in ids)
    return _visible(present, "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


def nvidia_gpus() -> int:
    return _visible(len(list(Path("/dev").glob("nvidia[0-9]*"))), "CUDA_VISIBLE_DEVICES")


def _visible(present: int, *variables: str) -> int:
    lists = (os.environ[name].split(",") for name in variables if name in os.environ)
    return min([present, *(sum(entry.strip() not in ("", "-1") for entry in entries) for entries in lists)])
