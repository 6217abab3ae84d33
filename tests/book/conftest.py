import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.book.site import PATIENCE, PHONE, SITE

FLAGS = [
    "--disable-gpu",  # an emulated one costs more than it saves
    "--disable-software-rasterizer",
    # This blocks outside requests. Playwright's routes would turn off the browser's cache.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
expect.set_options(timeout=PATIENCE)


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="package")
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="package")
def window():
    """The one window with some options. To open a new one costs Chromium more than most tests do."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        yield functools.cache(playwright.chromium.launch(executable_path=program, args=FLAGS).new_page)


@pytest.fixture
def borrow(window):
    """Lends a window for one test, which fails on a script error.

    `watch` maps other events to a function that returns a fault, or something false.
    """
    faults, loans = [], []

    def borrow(viewport, watch, **options):
        page = window(**options)
        page.set_default_timeout(PATIENCE)
        page.set_viewport_size(viewport)
        listeners = {
            event: lambda happening, judge=judge: faults.append(judge(happening))
            for event, judge in (watch | {"pageerror": repr}).items()
        }
        for event, listener in listeners.items():
            page.on(event, listener)
        loans.append((page, listeners))
        return page

    yield borrow
    for page, listeners in loans:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        page.goto("about:blank")
        page.mouse.move(0, 0)
        page.emulate_media(media="null", color_scheme="light")
    assert list(filter(None, faults)) == []


@pytest.fixture
def page(borrow, address):
    """A phone-sized page that fails its test on a script error, a missing file or an outside request."""
    watch = {
        "request": lambda sent: not sent.url.startswith((address, "data:")) and sent.url,
        "response": lambda response: response.status >= 400 and response.url,
    }
    page = borrow(PHONE, watch, base_url=address)
    yield page
    page.evaluate("localStorage.clear()")  # where the theme keeps its colours
