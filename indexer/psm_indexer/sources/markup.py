"""The text in the HTML and shortcodes that shops keep in their cells."""

import html
import re
from html.parser import HTMLParser

_INLINE = ("a", "b", "em", "font", "i", "span", "strong", "sub", "sup", "u")
_BLOCKS = ("br", "div", "h[1-6]", "img", "li", "meta", "ol", "p", "table", "ul")
_ELEMENT = re.compile(rf"</?({'|'.join(_INLINE + _BLOCKS)})(\s[^<>]*)?/?>", re.IGNORECASE)
_FORMATTING = re.compile(rf"<br ?/?>|</({'|'.join(_INLINE)}|p|h[1-6])>", re.IGNORECASE)
_ENTITY = re.compile(r"&(\w{2,8}|#\d+|#x[\da-fA-F]+);")
_SHORTCODE = re.compile(
    r"""\[(/[a-z][\w-]*|[a-z]+_[^][]++|[a-z][\w-]* [\w-]+=[^][]*+|([a-z][\w-]*)(?=\][^][]*\[/\2\]))\]"""
)
"""WordPress's `[vc_row]`, `[gallery ids="1"]` and `[b]..[/b]`. A cataloguer's `[sic]` is none."""
_UNREAD = ("script", "style")


def without_markup(text: str) -> str:
    """Text that has none of the usual elements, such as `a < b` or `<script>`, keeps its angle brackets."""
    if "[" in text and (bare := _SHORTCODE.sub(" ", text)) != text:
        text = " ".join(bare.split())
    if "<" not in text or not _ELEMENT.search(text):
        return _unescaped(text)
    reader = _Reader()
    # WooCommerce writes each line end as a backslash and an n. The parser has no use for `<![`, and may refuse it.
    reader.feed(text.replace("\\n", " ").replace("<![", "<!-"))
    reader.close()
    return " ".join("".join(reader.pieces).split())


def without_formatting(text: str) -> str:
    """For a title or a tag, which is seldom HTML, and may be about `<img>` or `<table>`."""
    return without_markup(text) if "<" in text and _FORMATTING.search(text) else _unescaped(text)


def _unescaped(text: str) -> str:
    """Only whole entities: `html.unescape` alone would also change `R&not`."""
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text) if "&" in text else text


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_unread = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._is_unread = tag in _UNREAD

    def handle_endtag(self, tag: str) -> None:
        self._is_unread = False
        if tag not in _INLINE:
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._is_unread:
            self.pieces.append(data)
