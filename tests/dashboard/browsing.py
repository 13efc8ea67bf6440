"""Short ways to drive the dashboard, and names that would do harm if they were taken for markup or code."""

from pathlib import Path

from playwright.sync_api import expect

# Milliseconds. A busy test machine may take a while to start a compute process.
PATIENCE = 120_000

RATE = "<i>l.r[0]</i>"
KIND = "k\\\"+'{{7*7}}"
LOSS = '"\\"+<b>é&amp;'
CHOICES = ["<img src=x>", "__proto__", "a\x01\\"]
WORKER = "<script>1</script>"


def visit(page, url, path=""):
    page.goto(f"{url}/#/{path}")
    expect(page.locator("main h1")).to_be_visible()


def settle(page):
    """Waits until all that is in view has loaded."""
    expect(page.locator("[aria-busy]:visible")).to_have_count(0)


def expect_charts(page, names):
    drawn = page.locator(".chart:has(svg)")
    expect(drawn).to_have_count(len(names))
    settle(page)
    assert drawn.evaluate_all("cards => cards.map(card => card.dataset.chart)") == names


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    link = page.get_by_role("navigation", name="Experiment").get_by_role("link", name=name)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def card(page, title):
    return page.locator("section.card").filter(has=page.get_by_role("heading", name=title, exact=True))


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return Path(download.value.path()).read_bytes()


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def box(scope, label):
    return scope.get_by_label(label, exact=True)


def type_in(scope, **texts):
    """Underscores stand for spaces in a label."""
    for label, text in texts.items():
        box(scope, label.replace("_", " ")).fill(text)


def question(page, title):
    return page.get_by_role("dialog", name=title)


def choose_file(control, text, name="rows.csv"):
    control.set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def assert_no_markup(page):
    expect(page.locator("main, dialog, #tip").locator("i, img, script")).to_have_count(0)
