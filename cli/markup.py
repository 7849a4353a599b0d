"""HTML in which every plain string is text. Only `tag` makes markup."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass

# Control characters, lone surrogates from a file name, and the marks that reorder what a reader sees.
_HIDDEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Html:
    markup: str


type Content = "Html | str | Iterable[Content] | None"


def render(content: Content) -> str:
    if isinstance(content, Html):
        return content.markup
    if isinstance(content, str):
        return html.escape(_HIDDEN.sub("\ufffd", content))
    return "".join(map(render, content or ()))


def tag(selector: str, *content: Content, **attributes: str) -> Html:
    """`selector` is an element's name and its classes, as in `span.badge.good`."""
    name, *classes = selector.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key}="{render(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{render(content)}</{name}>")


def table(selector: str, headings: Iterable[str], rows: Iterable[Iterable[Content]]) -> Html:
    head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
    body = tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))
    return tag("div.scrolls", tag(selector, head, body))


def badge(text: str, tone: str) -> Html:
    return tag(f"span.badge.{tone}", text)
