"""Interrupting a run, so that it leaves a checkpoint."""

from contextlib import contextmanager

import pytest

from glovekit.storage.checkpoint import CHECKPOINT_POLICY, CheckpointPolicy

FIT_OPTIONS = {"dim": 8, "epochs": 10}


class InterruptionError(Exception):
    pass


def raise_interruption(*_):
    raise InterruptionError


@contextmanager
def use_frequent_checkpoints(min_token_count=0):
    """Save a checkpoint after every epoch, and after each earlier stage if the corpus has `min_token_count` tokens."""
    token = CHECKPOINT_POLICY.set(CheckpointPolicy(min_token_count, min_interval_seconds=0, min_work_to_save_ratio=0))
    try:
        yield
    finally:
        CHECKPOINT_POLICY.reset(token)


def interrupt_training(function, source, output, epoch=4, **options):
    def on_epoch(progress):
        if progress.number == epoch:
            raise InterruptionError

    with pytest.raises(InterruptionError):
        function(source, output=output, on_epoch=on_epoch, **FIT_OPTIONS | options)
