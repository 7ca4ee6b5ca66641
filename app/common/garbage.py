"""The garbage collector's settings for a process that has finished loading."""

import gc


def collect_rarely() -> None:
    """What is loaded by now stays for good, and scoring makes many objects but few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
