"""The README's pictures, from the demo: python -m tests.dashboard.pictures docs/images"""

import sys
import tempfile
from pathlib import Path

import cmarkgfm
import requests

from bot.store.repositories import Store
from handlers.demo import story
from handlers.demo.bot_process import running_bot
from handlers.demo.standin.server import running
from handlers.settings import storage_urls
from tests.dashboard.browser import chromium
from tests.scenarios.story import comment

STYLE = """
body { margin: 0; background: #fff; color: #1f2328; font: 14px/1.5 Inter, system-ui, sans-serif; }
.comment { border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden; }
header { padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0; color: #59636e; }
header b { color: #1f2328; }
article { padding: 16px 16px 0; }
h3, p, table, details { margin: 0 0 14px; }
h3 { font-size: 17px; }
h3, b, strong, th { font-weight: 600; }
a { color: #0969da; }
code { padding: 2px 5px; border-radius: 6px; background: #eff1f3; font: 12px monospace; }
table { border-collapse: collapse; }
th, td { padding: 6px 13px; border: 1px solid #d1d9e0; }
"""


def draw(out, markdown, dashboard_url):
    # GitHub keeps <details>, which cmark would drop.
    unsafe = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
    body = cmarkgfm.github_flavored_markdown_to_html(markdown, unsafe)
    # The machine may have no emoji font.
    body = body.replace("❌", '<span style="color: #d1242f">✖</span>')
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1080, "height": 600}, device_scale_factor=1.25)
        page.set_content(
            f'<!doctype html><style>{STYLE}</style><div class="comment">'
            f"<header><b>paritybot</b> commented</header><article>{body}</article></div>"
        )
        page.locator(".comment").screenshot(path=out / "comment.png")

        page.set_viewport_size({"width": 1200, "height": 600})
        page.goto(dashboard_url)
        page.wait_for_selector(".chart .point")
        end = page.locator("#reports").bounding_box()["y"]
        clip = {"x": 0, "y": 0, "width": 1200, "height": end - 1}
        page.screenshot(path=out / "dashboard.png", full_page=True, clip=clip)


def main(out):
    with (
        tempfile.TemporaryDirectory() as folder,
        running() as hub,
        running_bot(hub, Path(folder)) as bot,
    ):
        store = Store(*storage_urls(bot.environment))
        pull, add_earlier_weeks = story.sample_pull_request(hub, store, bot.settle)
        bot.settle()
        markdown = comment(pull)
        add_earlier_weeks()
        # The first visit has the worker read the failed jobs.
        requests.get(f"{bot.url}/{story.REPO}", proxies={"http": ""}).raise_for_status()
        bot.settle()
        draw(out, markdown, f"{bot.url}/{story.REPO}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
