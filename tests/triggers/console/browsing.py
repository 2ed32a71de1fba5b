"""Using a page in Chromium, and judging it on a phone."""

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def refresh(page):
    """As when the tab comes to the front, instead of waiting for the timer."""
    page.evaluate("async () => { while (busy) await new Promise((go) => setTimeout(go, 10)); await update(); }")


def press(page, label, comment=""):
    page.locator(f"#actions > button:text-is('{label}')").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Comment").fill(comment)
    with page.expect_navigation():
        dialog.get_by_role("button", name=label).click()


LOW_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const poor = [...document.body.querySelectorAll(":not(script, :disabled)")].filter(hasText).filter((element) => {
    const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
    return Math.max(ratio, 1 / ratio) < 4.5;
  });
  return [luminance(behind(document.body)) < 0.2, poor.map((element) => element.outerHTML)];
}"""


def assert_fits_a_phone(page, scheme):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert page.evaluate(LOW_CONTRAST) == [scheme == "dark", []]
