"""The pictures in docs/images, made from the demo's result."""

from html import escape

from markdown_it import MarkdownIt

from testkit.browser import chromium

_STYLE = """
body { margin: 0; font: 14px/1.5 system-ui, sans-serif; color: #1f2328; }
main { width: 820px; padding: 12px; }
article { border: 1px solid #d1d9e0; border-radius: 8px; overflow: hidden; }
header { padding: 9px 16px; border-bottom: 1px solid #d1d9e0; background: #f6f8fa; color: #59636e; }
header b { color: #1f2328; }
section { padding: 2px 16px; }
h2, h3, h4 { margin: 18px 0 8px; }
a { color: #0969da; text-decoration: none; }
code { padding: 2px 5px; border-radius: 5px; background: #eff1f3; font: 12px ui-monospace, monospace; }
pre { padding: 12px; border-radius: 6px; background: #f6f8fa; white-space: pre-wrap; }
pre code { padding: 0; background: none; }
pre:has(.language-suggestion) { background: #dafbe1; }
.language-suggestion::before { content: "Suggested change"; display: block; margin-bottom: 6px; color: #59636e; }
details, table { margin: 12px 0; }
table { border-collapse: collapse; }
th, td { padding: 5px 12px; border: 1px solid #d1d9e0; }
blockquote { margin: 12px 0; padding: 0 14px; border-left: 4px solid #d1d9e0; color: #59636e; }
"""


async def take_pictures(review, folder):
    """Writes screenshots of the run page, the front page, the check and the first comment, and returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    output = review.check["output"]
    cards = {"check": (f"<b>{escape(review.check['name'])}</b> · {escape(output['title'])}", output["summary"])}
    if review.pull.review_comments:
        comment = review.pull.review_comments[0]
        location = escape(f"{comment['path']}, line {comment['line']}")
        cards["comment"] = (f"<b>{escape(comment['user']['login'])}</b> commented on {location}", comment["body"])
    async with chromium() as browser:
        page = await browser.new_page(viewport={"width": 1120, "height": 1000}, device_scale_factor=1.5)
        await page.goto(review.run_url)
        await page.get_by_role("button", name="Authorize").click()
        await page.wait_for_url(review.run_url)
        await page.screenshot(path=folder / "run.png")
        await page.goto(review.front_url)
        await page.set_viewport_size({"width": 1120, "height": 915})
        await page.screenshot(path=folder / "front.png")
        await page.goto("about:blank")
        for name, (heading, markdown) in cards.items():
            body = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
            body = body.replace("<details>", "<details open>", 1) if name == "comment" else body
            card = f"<article><header>{heading}</header><section>{body}</section></article>"
            await page.set_content(f"<!doctype html><style>{_STYLE}</style><main>{card}</main>")
            await page.locator("main").screenshot(path=folder / f"{name}.png")
    return [folder / f"{name}.png" for name in ("run", "front", *cards)]
