"""Remake docs/images/console.png, from a made-up shop. Run: python -m scripts.screenshot"""

from datetime import timedelta
from pathlib import Path

import time_machine

from bench.harness import scratch_project
from tests.console import shop
from tests.console.support import chromium, running
from tests.support import tools
from tests.support.project import Clock, Project

IMAGE = Path(__file__).resolve().parent.parent / "docs/images/console.png"


def main() -> None:
    tools.debian("fontconfig", provides="fc-list")
    if "Inter" not in tools.run("fc-list", ":", "family"):
        raise SystemExit("The picture is set in Inter. Install fonts-inter and fonts-jetbrains-mono.")
    pngquant = tools.debian("pngquant", provides="pngquant")
    with chromium() as browser, scratch_project() as scratch, time_machine.travel(Clock.START) as traveller:
        project = Project.create(scratch.parent / "shop")
        project.git("switch", "--quiet", "--force-create", "main")
        project.git("config", "user.name", "Mika")
        project.git("config", "user.email", "mika@shop.example")
        shop.open_shop(project, lambda **span: traveller.shift(timedelta(**span)))
        with running(project.root) as console:
            page = browser.new_page(viewport={"width": 1040, "height": 665}, device_scale_factor=2)
            page.goto(console.url)
            page.screenshot(path=IMAGE)
        project.close()
    tools.run(pngquant, "--force", "--strip", "--nofs", "--output", IMAGE, "128", IMAGE)


if __name__ == "__main__":
    main()
