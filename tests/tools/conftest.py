import asyncio
import os
import shutil
import subprocess

import pytest

from tests.tools.bench import Bench


@pytest.fixture
def bench():
    with asyncio.Runner() as runner:
        bench = Bench(runner)
        runner.run(bench.code.start())
        yield bench
        runner.run(bench.code.stop())


@pytest.fixture(scope="session")
def bubblewrap():
    trial = [
        "bwrap",
        "--unshare-all",
        "--size",
        "4096",
        "--tmpfs",
        "/",
        "--ro-bind",
        "/",
        "/",
        "true",
    ]
    if not shutil.which("bwrap") or subprocess.run(trial).returncode:
        refuse = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        refuse("This needs bubblewrap 0.8 or later, and user namespaces.")
