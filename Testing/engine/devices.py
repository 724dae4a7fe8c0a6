"""The devices that this computer has, for tests that must hold on each."""

import torch

GPUS = ["cuda"] if torch.cuda.is_available() else []
DEVICES = ["cpu", *GPUS]
