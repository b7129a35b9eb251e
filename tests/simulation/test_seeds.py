import os
import subprocess
import sys

import pytest

from tidings.simulation.promises import breaches
from tidings.simulation.seeds import run_seed


@pytest.mark.parametrize("seed", range(50))
def test_every_promise_holds_in_a_random_run(seed):
    assert breaches(run_seed(seed)) == []


def test_a_seed_replays_exactly_in_other_processes_whatever_their_hash_seed():
    script = "from tidings.simulation.seeds import run_seed; print(*(run_seed(n).fingerprint() for n in range(5)))"
    others = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": value},
            stdout=subprocess.PIPE,
            text=True,
        )
        for value in ("1", "2")
    ]
    own = [run_seed(seed).fingerprint() for seed in range(5)]

    assert [other.communicate()[0].split() for other in others] == [own, own]
    assert len(set(own)) == 5
