import pytest
from playwright.sync_api import expect

from tests.console.browser import chromium
from tests.support.stack import SHORT_LEASE

KEY = "key-of-acme"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def stack(browser, start_shared_stack):
    env = {"STEPWELL_API_KEYS": f"acme:{KEY},new:key-of-new", **SHORT_LEASE}
    return start_shared_stack("tests.console.app:app", env=env, api_key=KEY)


@pytest.fixture(scope="module")
def context(browser, stack):
    with browser.new_context(base_url=stack.url, reduced_motion="reduce") as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def page(context, stack):
    """A tab with no key. Every test also checks what it asked for, and that nothing threw."""
    page, urls = context.new_page(), []
    page.problems = []
    page.on("request", lambda request: urls.append(request.url))
    page.on("framenavigated", lambda frame: urls.append(frame.url))
    page.on("pageerror", lambda error: page.problems.append(error.stack))
    page.on("console", lambda m: "Security Policy" in m.text and page.problems.append(m.text))
    yield page
    page.close()
    assert page.problems == []
    assert [url for url in urls if not url.startswith(f"{stack.url}/") or KEY in url] == []


@pytest.fixture
def visit(page):
    """Opens a job's page, or a fragment, in the tab, with the key."""
    page.add_init_script(f"sessionStorage.setItem('stepwell.key', '{KEY}')")

    def visit(place):
        page.goto(f"/#{place}" if isinstance(place, str) else f"/#/jobs/{place['id']}")
        return page

    return visit
