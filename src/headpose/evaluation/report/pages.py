"""Self-contained HTML pages. Everything that enters them is escaped."""

from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(page: str, **content: Any) -> str:
    pages = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    return pages.get_template(page).render(content)
