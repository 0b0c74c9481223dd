"""For --import: an algorithm whose second rank fails in its third update, as FAULT says."""

import os
import signal
import time

import torch.distributed as dist

from open_spiel_vec import selfplay


def slowly(*group, destroy=dist.destroy_process_group):
    time.sleep(0.3)  # So torchrun's SIGTERM comes while the error is on its way up.
    destroy(*group)


dist.destroy_process_group = slowly


class Faulty(selfplay.PPO):
    def loss(self, minibatch):
        is_first_try = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0") == "0"
        if dist.get_rank() == 1 and self.setup.run.steps == 128 and is_first_try:
            fault = os.environ["FAULT"]
            if fault == "raise":
                raise KeyError("no such key")
            time.sleep(600) if fault == "sleep" else signal.raise_signal(getattr(signal, fault))
        return super().loss(minibatch)
