"""Google's batches: several HTTP requests, or their answers, as the parts of one message."""

import email.message
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import unquote

from fastapi.responses import Response
from starlette.datastructures import QueryParams

from xhate_ray.serving.errors import Refusal

MOST_PARTS = 1000  # Google's clients send no more.
# A header may be long, since HELM names each part by its whole text.
_MOST_HEADERS, _MOST_QUERY_CHARACTERS = 100, 8192
_EMPTY_LINE = re.compile(rb"\r?\n\r?\n")
_REQUEST_LINE = re.compile(r"(\S+) (?:https?://[^/\s]*)?(/[^?\s]*)\??(\S*)")
_MALFORMED = "A batch is multipart/mixed, and each of its parts is an HTTP request."


@dataclass(frozen=True)
class Part:
    id: str
    method: str
    path: str
    query: QueryParams
    headers: dict[str, str]
    body: bytes


def parts_of(content_type: str, body: bytes) -> list[Part]:
    header = email.message.Message()
    header["content-type"] = content_type
    boundary = (header.get_boundary() or "").encode(errors="replace")
    _, *pieces = (b"\n" + body).split(b"\n--" + boundary, MOST_PARTS + 2)
    if len(pieces) > MOST_PARTS + 1:
        raise Refusal(413, f"A batch may have {MOST_PARTS:,} parts.")
    if not boundary or len(pieces) < 2 or not pieces.pop().startswith(b"--"):
        raise Refusal(400, _MALFORMED)
    return [*map(_part, pieces)]


def _part(piece: bytes) -> Part:
    sections = _EMPTY_LINE.split(piece, maxsplit=2)
    if len(sections) < 2:
        raise Refusal(400, _MALFORMED)
    outer, inner = (section.decode("latin-1") for section in sections[:2])
    if not (line := _REQUEST_LINE.match(inner)):
        raise Refusal(400, _MALFORMED)
    method, path, query = line.groups()
    body = b"".join(sections[2:])
    if len(path + query) > _MOST_QUERY_CHARACTERS:
        raise Refusal(400, _MALFORMED)
    name = _headers(outer).get("content-id", "").strip("<>")
    headers = _headers(inner.partition("\n")[2])
    return Part(name, method, unquote(path), QueryParams(query), headers, body)


def _headers(lines: str) -> dict[str, str]:
    unfolded = re.split(r"\n(?![ \t])", lines, maxsplit=_MOST_HEADERS)
    if len(unfolded) > _MOST_HEADERS:
        raise Refusal(400, _MALFORMED)
    fields = (line.partition(":") for line in unfolded)
    return {name.strip().lower(): " ".join(value.split()) for name, _, value in fields}


def joined(parts: Sequence[Part], answers: Sequence[Response]) -> Response:
    boundary, pieces = f"batch_{uuid.uuid4().hex}", []
    for part, answer in zip(parts, answers, strict=True):
        lines = [f"--{boundary}", "Content-Type: application/http"]
        if part.id:
            lines.append(f"Content-ID: <response-{part.id}>")
        lines += ["", f"HTTP/1.1 {answer.status_code} {HTTPStatus(answer.status_code).phrase}"]
        lines += [f"{name}: {value}" for name, value in answer.headers.items()]
        pieces += ["\r\n".join([*lines, "", ""]).encode("latin-1"), answer.body, b"\r\n"]
    content = b"".join([*pieces, f"--{boundary}--\r\n".encode()])
    return Response(content, media_type=f"multipart/mixed; boundary={boundary}")
