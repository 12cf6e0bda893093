"""Headless Chromium."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support.processes import find_program, require_program

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@asynccontextmanager
async def chromium():
    # The shell has no windows to set up, so it opens a page in a seventh of the time.
    program = find_program("chromium-headless-shell") or require_program("chromium")
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS.split())
        async with browser:
            yield browser
