"""What someone at the browser does."""

import base64
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def box(page):
    return page.locator("#composer textarea")


def send(page, text):
    box(page).fill(text)
    box(page).press("Enter")


def settle(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def say(page, text):
    send(page, text)
    settle(page)
    return page.locator("#log article").last


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def visit(page, name):
    with page.expect_navigation():
        page.locator("#nav").get_by_role("link", name=name).click()


def follow(page, link):
    with page.expect_navigation():
        link.click()


def apart(command, *arguments, **options):
    """A command may start an event loop, and the browser's driver holds this thread's."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(command, *arguments, **options).result()
