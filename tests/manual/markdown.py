"""The code, links and headings of a Markdown page."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_NOT_RUN = re.compile(r"<!-- not run: .+ -->")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    is_run: bool
    """False under a line such as `<!-- not run: needs a GPU -->`."""


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        self._tokens = MarkdownIt().enable("table").parse(path.read_text("utf-8"))
        self._inline = [child for token in self._tokens for child in token.children or ()]

    @property
    def blocks(self):
        return [
            Block(token.info, token.content, token.map[0] + 1, not _NOT_RUN.match(before.content))
            for before, token in zip(self._tokens, self._tokens[1:], strict=False)
            if token.type in ("fence", "code_block")
        ]

    @property
    def code_spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        return [link for token in self._inline if (link := token.attrGet("href") or token.attrGet("src"))]

    @property
    def anchors(self):
        """As GitHub makes them."""
        return {
            re.sub(r"[^\w\- ]", "", token.content.lower()).replace(" ", "-")
            for before, token in zip(self._tokens, self._tokens[1:], strict=False)
            if before.type == "heading_open"
        }


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]
