import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import keras_textclf as ktc

DATA = Path(ktc.__file__).parent / "cli" / "demo_messages.csv"
SCRIPT = """
import json, os, sys
import keras_textclf as ktc

ktc.join_cluster()
data = ktc.read_dataset(sys.argv[1])
model = ktc.build_fasttext(data.texts[::2], data.labels[::2])
model.fit(verbose=0, batch_size=16, epochs=4)
model.save(os.path.join(sys.argv[2], os.environ["KERAS_DISTRIBUTION_PROCESS_ID"] + ".keras"))
print(json.dumps(model.assess(data.texts[1::2], data.labels[1::2]).accuracy))
"""


def test_two_processes_match_one_and_only_the_first_writes(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cluster = {
        **os.environ,
        "KERAS_BACKEND": "jax",
        "KERAS_DISTRIBUTION_JOB_ADDRESSES": address,
        "KERAS_DISTRIBUTION_NUM_PROCESSES": "2",
    }
    children = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, DATA, tmp_path],
            env={**cluster, "KERAS_DISTRIBUTION_PROCESS_ID": str(rank)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        first, second = (
            json.loads(c.communicate(timeout=150)[0].splitlines()[-1]) for c in children
        )
    finally:
        for child in children:
            child.kill()

    data = ktc.read_dataset(DATA)
    alone = ktc.build_fasttext(data.texts[::2], data.labels[::2])
    alone.fit(verbose=0, batch_size=16, epochs=4)
    test = data.texts[1::2], data.labels[1::2]
    assert first == second == pytest.approx(alone.assess(*test).accuracy, abs=0.03)
    assert [path.name for path in tmp_path.iterdir()] == ["0.keras"]
    assert ktc.load_model(tmp_path / "0.keras").assess(*test).accuracy == first > 0.6
