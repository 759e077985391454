"""Chromium for tests of pages. Every page is watched for errors and for requests."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.requirements import require

_NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
# Chromium draws its own toolbar as web pages, even headless, anew for each context.
_NO_TOOLBAR = (
    "InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,WebUIOmniboxAimPopup,"
    "WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton"
)
# A second --disable-features replaces playwright's own, which keeps the browser quiet and steady.
_AS_PLAYWRIGHT = (
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning,Translate"
)
_FLAGS = [*_NO_BACKGROUND_TRAFFIC, f"--disable-features={_NO_TOOLBAR},{_AS_PLAYWRIGHT}"]


@contextmanager
def chromium():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    require(found, "chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, file, *, fragment="", width=1280, **options):
    """The file, open offline. Fails if it logs an error or asks for anything but itself."""
    address = file.absolute().as_uri()
    errors, requests = [], []
    viewport = {"width": width, "height": 900}
    with browser.new_context(viewport=viewport, offline=True, **options) as context:
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        page.goto(address + fragment)
        yield page
    assert errors == []
    assert requests == [address]
