"""Makes the README's picture again from `otif demo`. Needs the extra `dev` and Chromium.

python docs/demo_picture.py
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("demo.png")
SIDE_BY_SIDE = """() => {
  const row = document.createElement("div");
  row.id = "row";
  row.style = "position: relative; display: flex; align-items: center; gap: 8px; width: max-content; padding: 12px";
  for (const [id, width] of [["paths", 680], ["turning", 492]]) {
    const part = row.appendChild(document.createElement("figure"));
    part.appendChild(document.querySelector(`#${id} svg`)).style = `width: ${width}px; margin: 0`;
    Object.assign(part, { id, style: "margin: 0; flex: none" });
  }
  const label = row.appendChild(document.createElement("b"));
  label.textContent = "Simulated traffic";
  label.style = "position: absolute; left: 22px; top: 22px; padding: 2px 10px; color: white; background: #222";
  document.body.replaceChildren(row);
  document.body.style = "margin: 0";
}"""


def photograph(report: Path) -> Image.Image:
    """The report's paths beside its turning diagram."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        page.evaluate(SIDE_BY_SIDE)
        return Image.open(io.BytesIO(page.locator("#row").screenshot())).convert("RGB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([Path(sys.executable).with_name("otif"), "demo", "-o", folder], check=True)
        photograph(Path(folder, "simulated-report.html")).quantize(256, Image.Quantize.FASTOCTREE).save(
            PICTURE, optimize=True
        )
