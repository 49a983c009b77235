"""Timing whole commands, from a cold start."""

import os
import re
import subprocess
import threading
import time
from typing import Any

from tools.speed.workers import Reply, SideError, peak_mb


def time_command(command: list[Any], stdin: str = "", **variables: str) -> Reply:
    """The reply's value is what the command wrote to standard error."""
    start, done, peaks = time.perf_counter(), threading.Event(), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = subprocess.Popen(command, env=os.environ | variables, text=True, **pipes)
    watcher = threading.Thread(target=lambda: peaks.append(peak_mb(process.pid, done.wait)))
    watcher.start()
    _, errors = process.communicate(stdin)
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    if process.returncode:
        raise SideError(errors.strip().rpartition("\n")[2])
    return Reply(errors, seconds, peaks[0])


def frameworks_imported(command: list[Any], stdin: str = "") -> list[str]:
    imports = time_command(command, stdin, PYTHONPROFILEIMPORTTIME="1").value
    return sorted(set(re.findall(r"\| +(keras|tensorflow)(?:\.|$)", imports, re.MULTILINE)))
