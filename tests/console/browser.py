from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.checks import require_program

_NO_NETWORK_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium():
    path = require_program("chromium")
    with sync_playwright() as playwright:
        args = ["--disable-gpu", *_NO_NETWORK_OF_ITS_OWN]
        with playwright.chromium.launch(executable_path=path, args=args) as browser:
            yield browser
