"""From a file to its text: decompressed, decoded, in lines and as JSON, within stated limits."""

import codecs
import gzip
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO

import msgspec
from xopen import xopen

from .errors import ReadError
from .files import open_raw

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_LINE_BYTES = 256 << 20
MAX_DOCUMENT_BYTES = 2 << 30
MAX_NESTING = 900  # about where Python runs out of stack
MAX_EXPANDED_BYTES = 1 << 30
MAX_EXPANSION = 500
LINE_TOO_LONG = f"the line is over {MAX_LINE_BYTES >> 20} MiB, the limit"
TOO_DEEP = f"nested too deeply; the limit is about {MAX_NESTING} levels"

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 4 << 20
# Those of Windows that Western text can be mistaken for. Other scripts look tidier in one of the last three.
_CODE_PAGES = ["cp1252", "cp1250", "cp1254", "cp1257", "cp1251", "cp932", "cp950"]
# In Windows-1252, what Western European spelling does not explain: rare letters, signs in a word, and runs of accents.
_UNUSUAL = re.compile(r"[ðýþÐÝÞšžŠŽŸƒ¤¯³¹\ufffd]|\w[¿¼¾]|[£¥¼¾][^\W\d]|[À-ÿ]{3}|^[À-ÿ]{2}$|[^A-Za-z]{4}")
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
_ESCAPED_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode


def expansion_limit(size: int) -> int:
    return max(MAX_EXPANDED_BYTES, size * MAX_EXPANSION)


@contextmanager
def _decompressed(path: str) -> Iterator[BinaryIO]:
    # xopen goes by content here, but does not know the frame that pzstd starts a file with.
    known = "zst" if path.endswith(".zst") else None
    with open_raw(path) as raw, xopen(raw, "rb", threads=0, format=known) as stream:
        yield stream


def expanded_blocks(path: str, size: int) -> Iterator[bytes]:
    """A file's bytes, decompressed. The first block of a large file is small, to keep a look at its head cheap."""
    done, wanted = 0, size + 1 if HEAD_BYTES <= size < BLOCK_BYTES else HEAD_BYTES
    try:
        with _decompressed(path) as stream:
            while (block := stream.read(wanted)) and done + len(block) <= expansion_limit(size):
                yield block
                if len(block) < wanted:
                    return
                done, wanted = done + len(block), BLOCK_BYTES
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, OSError) and not isinstance(error, gzip.BadGzipFile):
            raise
        if rest := _before_damage(path, done):
            yield rest
        raise ReadError(f"the compressed file is cut off or damaged: {error}") from error
    if block:
        raise ReadError(f"expands to over {expansion_limit(size) >> 20:,} MiB, the limit for a file of its size")


def _before_damage(path: str, start: int) -> bytes:
    """A read that meets damage gives nothing, so close in on it with smaller ones, to within a byte."""
    found = bytearray()
    for step in (1 << 12, 1):
        with suppress(Exception), _decompressed(path) as stream:
            stream.seek(start + len(found))
            while len(found) < BLOCK_BYTES and (piece := stream.read1(step)):  # pyright: ignore[reportAttributeAccessIssue]
                found += piece
    return bytes(found)


def utf8_blocks(path: str, size: int) -> Iterator[bytes]:
    """A log as UTF-8 with no byte-order mark. It stays bytes, which is what the JSON parsers take."""
    blocks = expanded_blocks(path, size)
    first = next(blocks, b"")
    # A log that was emptied under its writer starts with a hole. No encoding starts with so many zeros.
    if first.startswith(b"\0" * 4):
        first = next(filter(None, (block.lstrip(b"\0") for block in chain([first], blocks))), b"")
        first += next(blocks, b"")
    encoding = json.detect_encoding(first)
    is_length = encoding == "utf-32-be" and first[4:5] != b"\0"  # binary data often opens with one
    if encoding not in ("utf-8", "utf-8-sig") and not is_length:
        return (text.encode() for text in codecs.iterdecode(chain([first], blocks), encoding, "replace"))
    blocks, head = chain([first.removeprefix(codecs.BOM_UTF8)], blocks), first[:HEAD_BYTES]
    ends_lines_with_cr = b"\n" not in head and b"\r" in head[:-1] and b"\0" not in head
    return (block.replace(b"\r", b"\n") for block in blocks) if ends_lines_with_cr else blocks


def table_text(data: bytes) -> str:
    """A table in Unicode, or else in Windows-1252, unless another code page makes as much sense of its odd words."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    from charset_normalizer import from_bytes

    # Amid a table's ASCII every reading looks tidy, and the library cannot tell `niño` from the Polish `nińo`.
    odd = [word for word in dict.fromkeys(_WORD.findall(data)) if _UNUSUAL.search(word.decode("cp1252", "replace"))]
    words = b" ".join(odd * 12)[:HEAD_BYTES]  # a short text is not judged
    readings = from_bytes(words, 1, HEAD_BYTES, threshold=100, cp_isolation=_CODE_PAGES, preemptive_behaviour=False)
    tidiest = [one for one in readings if one.chaos <= min(other.chaos for other in readings) + 0.1]
    if not words or (len(tidiest) == 1 and "cp1252" in tidiest[0].could_be_from_charset):
        with suppress(UnicodeDecodeError):
            return data.decode("cp1252")
    raise ReadError(
        "the text encoding cannot be told, as code pages differ on its letters; save the file as UTF-8", line
    )


def join_blocks(blocks: Iterable[bytes]) -> bytes:
    parts, size = [], 0
    for block in blocks:
        size += len(block)
        if size > MAX_DOCUMENT_BYTES:
            raise ReadError(f"a single document of over {MAX_DOCUMENT_BYTES >> 30} GiB, the limit; split it")
        parts.append(block)
    return b"".join(parts)


def line_blocks(blocks: Iterable[bytes]) -> Iterator[bytes | None]:
    """Blocks of whole lines, and None for a line over the limit. Only the last block may lack its final newline."""
    pending, size = [], 0  # the start of a line that a later block ends
    damage = None
    try:
        for block in blocks:
            if (start := block.find(b"\n") + 1) and size + start > MAX_LINE_BYTES:
                yield None
                block, pending, size = block[start:], [], 0
            if end := block.rfind(b"\n") + 1:
                yield b"".join([*pending, memoryview(block)[:end]]) if size else block[:end]
                pending, size = [], 0
            size += len(block) - end
            pending = [*pending, block[end:]] if size <= MAX_LINE_BYTES else []
    except ReadError as error:
        damage = error  # the line before it may lack only its newline
    if size:
        yield b"".join(pending) or None
    if damage:
        raise damage


def numbered_lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes | None]]:
    """Each line that is not blank, or None for one over the limit."""
    lines = chain.from_iterable([None] if block is None else io.BytesIO(block) for block in line_blocks(blocks))
    return ((number, line) for number, line in enumerate(lines, 1) if line is None or not line.isspace())


def parse_json(data: bytes | str) -> Any:
    """Parse JSON as real programs write it: NaN is null, and half an emoji is a replacement character."""
    try:
        return _decode(data)
    except RecursionError:
        raise ReadError(TOO_DEEP) from None
    except ValueError:
        return _parse_leniently(data)


def _parse_leniently(data: bytes | str) -> Any:
    try:
        text = data.decode() if isinstance(data, bytes) else data
        value = json.loads(text.lstrip("\ufeff\x1e"), parse_constant=lambda _: None, strict=False)
        return json.loads(_ESCAPED_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ReadError(f"not UTF-8 (byte 0x{error.object[error.start]:02x}); save the file as UTF-8", line) from None
    except json.JSONDecodeError as error:
        cut_off = error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip())
        cause = "it is cut off" if cut_off else f"{error.msg} at column {error.colno}"
        raise ReadError(f"not valid JSON: {cause}", error.lineno) from None
    except RecursionError:
        raise ReadError(TOO_DEEP) from None
    except ValueError as error:
        raise ReadError(f"not valid JSON: {str(error)[:80]}") from None


def to_json(value: Any) -> str:
    try:
        return _encode(value).decode()
    except (ValueError, TypeError, OverflowError, RecursionError):
        try:
            return json.dumps(value, default=str, skipkeys=True)
        except RecursionError:
            return '"nested too deeply"'
