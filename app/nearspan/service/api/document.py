"""What the OpenAPI document needs beyond what FastAPI writes."""

from typing import Any

from nearspan.service.api.access import is_protected

_FORMATS = {"integer": "int64", "number": "double"}  # without them, generated Go and Java take 32 bits


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Change the document in place, and return it."""
    schemas = document["components"]["schemas"]
    about = "NEARSPAN_API_KEY or NEARSPAN_READ_ONLY_KEY. A server without a key needs none."
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": about}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if is_protected(path):  # `Middleware` checks the key before any route is chosen
                operation["security"] = [{"key": []}, {}]
            if form := operation.get("requestBody", {}).get("content", {}).get("multipart/form-data"):
                _as_form(schemas[form["schema"]["$ref"].rpartition("/")[2]])
    _add_formats(document)
    return document


def _add_formats(node: Any) -> None:
    if isinstance(node, dict):
        if isinstance(kind := node.get("type"), str) and kind in _FORMATS:
            node.setdefault("format", _FORMATS[kind])
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _add_formats(child)


def _as_form(node: Any) -> None:
    """A form's fields are all text, so one that takes text or a number is text. Clients would send a union as JSON."""
    if isinstance(node, dict):
        choices = node.get("anyOf", [])
        if any(choice.get("type") == "string" and not {"enum", "const"} & choice.keys() for choice in choices):
            choices[:] = [choice for choice in choices if choice.get("type") not in _FORMATS]
            if len(choices) == 1:
                node.update(node.pop("anyOf")[0])
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _as_form(child)
