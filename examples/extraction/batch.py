"""Extracts each file that is named, and prints a line of JSON for it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stepwell import Client, StepwellError


def extract(client: Client, paths: list[Path]) -> Iterator[dict[str, Any]]:
    """Submits every file before it waits for one, so that the workers take them side by side."""
    jobs = []
    for path in paths:
        try:
            jobs.append((path, client.submit("extractor", files=[client.upload(path)])))
        except (OSError, StepwellError) as error:
            yield {"file": str(path), "error": str(error)}
    for path, job in jobs:
        while not job.is_final:
            job = client.get(job.id, wait=60, until="final")
        if job.status == "succeeded":
            yield {"file": str(path), "invoice": job.output}
        else:
            yield {"file": str(path), "error": job.error.message if job.error else job.status}


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit("Usage: python batch.py FILE...")
    failed = False
    with Client() as client:
        for row in extract(client, [Path(name) for name in sys.argv[1:]]):
            print(json.dumps(row), flush=True)
            failed |= "error" in row
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
