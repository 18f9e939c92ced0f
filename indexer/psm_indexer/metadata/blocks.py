"""Where each file format keeps its XMP, IPTC and EXIF. No pixels are decoded."""

import re
import struct
import zlib
from dataclasses import dataclass, field
from email.utils import parsedate

from PIL import TiffTags
from PIL.ExifTags import Base as Tag

from psm_es.images.boxes import BOXED_STARTS, JXL_STREAM, boxes
from psm_es.images.formats import PNG_START, TIFF_STARTS, is_raw, open_image, png_chunks
from psm_indexer.metadata.facts import Facts, first_date, legacy_text
from psm_indexer.metadata.xmp import MAX_XMP_BYTES

_PHOTOSHOP_IPTC, _PHOTOSHOP_EXIF, _PHOTOSHOP_XMP = 0x0404, 0x0422, 0x0424
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_JPEG_2000_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_JPEG_2000_EXIF = b"JpgTiffExif->JP2"
_RAW_HEADER_BYTES = 1 << 16
_BY_SOFTWARE = re.compile(
    r"""[\0-\x08=<{] | ^\W*\w+:\S*$ | \bv\d | [a-z]\d+\.\d | \d\.\d+\.\d | jpe?g | ijg | photoshop | magick | ://
    | ^\W*(file\ )?(creat|generat|writ|process|compress|optimi[sz]|convert|resiz|crop|sav|edit)\w*\ (by|with|using|in)
    | imaging | software | applemark | ^[\W\d]*$""",
    re.IGNORECASE | re.VERBOSE,
)
"""Most comments in JPEG files are the signatures and settings of the programs that wrote them."""
_PNG_XMP = (b"XML:com.adobe.xmp", b"Raw profile type xmp")
_PNG_IPTC = (b"Raw profile type iptc", b"Raw profile type 8bim")
_PNG_EXIF = (b"Raw profile type exif", b"Raw profile type APP1")
_PNG_KEYS = (*_PNG_XMP, *_PNG_IPTC, *_PNG_EXIF, b"Title", b"Description", b"Creation Time", b"Copyright", b"Author")


@dataclass
class Blocks:
    xmp: list[bytes] = field(default_factory=list)
    iptc: list[bytes] = field(default_factory=list)
    exif: list[bytes] = field(default_factory=list)
    plain: Facts = field(default_factory=Facts)
    """PNG's own texts, or a JPEG's comments."""
    problems: list[str] = field(default_factory=list)


def find_blocks(data: bytes) -> Blocks:
    if data.startswith(PNG_START):
        return _png_blocks(data)
    if data.startswith(TIFF_STARTS):
        return _tiff_blocks(data)
    if is_raw(data):
        return _tiff_blocks(_tiff_inside(data))
    if data.startswith((*BOXED_STARTS, JXL_STREAM)):
        return _boxed_blocks(data)
    with open_image(data) as image:
        info, segments = image.info, getattr(image, "applist", [])
        resources = info.get("photoshop") or {number: body for number, _, body in getattr(image, "resources", [])}
    xmp, exif = info.get("xmp") or resources.get(_PHOTOSHOP_XMP), info.get("exif") or resources.get(_PHOTOSHOP_EXIF)
    if data.startswith(b"GIF") and (start := data.find(b"\xff\x0bXMP DataXMP")) > 0:
        xmp = data[start + 13 : data.find(b"\x01\xff\xfe", start)]
    each = ([xmp, _extended_xmp(segments)], [resources.get(_PHOTOSHOP_IPTC)], [exif])
    xmps, iptcs, exifs = (list(filter(None, blocks)) for blocks in each)
    comments = (legacy_text(body.rstrip(b"\0")) for kind, body in segments if kind == "COM" and body.rstrip(b"\0"))
    return Blocks(xmps, iptcs, exifs, Facts(captions=[text for text in comments if not _BY_SOFTWARE.search(text)]))


def _extended_xmp(segments: list[tuple[str, bytes]]) -> bytes:
    """What did not fit in a JPEG's first XMP segment. Each piece has a digest (32 bytes), a length and an offset."""
    pieces = sorted(body.removeprefix(_EXTENDED_XMP) for _, body in segments if body.startswith(_EXTENDED_XMP))
    return b"".join(piece[40:] for piece in pieces if piece[:32] == pieces[0][:32])


def _boxed_blocks(data: bytes) -> Blocks:
    """JPEG XL and JPEG 2000."""
    blocks = Blocks()
    for kind, body in boxes(data):
        if kind == b"brob" and bytes(body[:4]) in (b"xml ", b"Exif"):
            kind, body = bytes(body[:4]), memoryview(_decompressed(body[4:]))
        if kind == b"xml " or (kind == b"uuid" and body[:16] == _JPEG_2000_XMP):
            packet = bytes(body[16:] if kind == b"uuid" else body)
            blocks.xmp += [packet] if b"rdf:RDF" in packet else []
        elif kind == b"Exif":
            blocks.exif.append(bytes(body[4 + int.from_bytes(body[:4]) :]))
        elif kind == b"uuid" and body[:16] == _JPEG_2000_EXIF:
            blocks.exif.append(bytes(body[16:]))
    return blocks


def _decompressed(body: memoryview) -> bytes:
    """Brotli comes with the jxl extra, without which the picture is not read either."""
    import brotli

    return bytes(brotli.Decompressor().process(bytes(body), output_buffer_limit=MAX_XMP_BYTES + 1))


def _tiff_blocks(data: bytes) -> Blocks:
    """A TIFF file is itself an EXIF block, with the other two as tags."""
    if not data:
        return Blocks()
    return Blocks(_tag_bytes(data, Tag.XMLPacket), _tag_bytes(data, Tag.IPTCNAA), [data])


def _tag_bytes(data: bytes, wanted: int) -> list[bytes]:
    """Photoshop declares its IPTC bytes to be 32-bit numbers, of which Pillow would keep only the first."""
    order = "<" if data.startswith(b"II") else ">"
    (start,) = struct.unpack_from(f"{order}I", data, 4)
    (entries,) = struct.unpack_from(f"{order}H", data, start)
    for tag, kind, count, offset in struct.iter_unpack(f"{order}HHII", data[start + 2 : start + 2 + 12 * entries]):
        size = count * 4 if kind == TiffTags.LONG else count
        if tag == wanted and size > 4:
            return [data[offset : offset + size]]
    return []


def _tiff_inside(data: bytes) -> bytes:
    """Olympus and Panasonic RAW are TIFF under another signature; Canon and Fujifilm put one near the start."""
    for start in TIFF_STARTS:
        if data.startswith(start[:2]):
            return start + data[4:]
    match = re.search(rb"II\*\x00|MM\x00\*", data[:_RAW_HEADER_BYTES])
    return data[match.start() : match.start() + _RAW_HEADER_BYTES] if match else b""


def _png_blocks(data: bytes) -> Blocks:
    """Pillow reaches the chunks that follow the pixels only by decoding those."""
    blocks = Blocks()
    seen = set()
    for kind, chunk in png_chunks(data):
        if kind == b"eXIf" and not blocks.exif:
            blocks.exif.append(bytes(chunk[8:-4]))
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            key, _, body = bytes(chunk[8:-4]).partition(b"\0")
            if key in _PNG_KEYS and key not in seen:
                seen.add(key)
                try:
                    _add_png_text(blocks, key, _png_text(kind, body))
                except (ValueError, IndexError, zlib.error):
                    blocks.problems.append(f"PNG text {key.decode()!r} not read: it is damaged or too large")
    return blocks


def _png_text(kind: bytes, body: bytes) -> bytes:
    if kind == b"iTXt":
        compressed, body = body[0] == 1, body[2:].split(b"\0", 2)[2]
    else:
        compressed = kind == b"zTXt"
        body = body[1:] if compressed else body
    text = zlib.decompressobj().decompress(body, MAX_XMP_BYTES + 1) if compressed else body
    if len(text) > MAX_XMP_BYTES:
        raise ValueError("too large")
    return text


def _add_png_text(blocks: Blocks, key: bytes, text: bytes) -> None:
    if key.startswith(b"Raw profile"):
        # ImageMagick's form: a name, a length, then hexadecimal digits.
        text = bytes.fromhex(b"".join(text.split()[2:]).decode("ascii"))
    if key in _PNG_XMP:
        blocks.xmp.append(text)
    elif key in _PNG_EXIF:
        blocks.exif.append(text)
    elif key in _PNG_IPTC:
        # It may be wrapped in a Photoshop resource, whose header is 12 bytes long.
        start = text.find(b"8BIM\x04\x04")
        if start >= 0 or not text.startswith(b"8BIM"):
            blocks.iptc.append(text[start + 12 :] if start >= 0 else text)
    elif key == b"Creation Time":
        # The standard suggests the form of an e-mail's date, and most programs use EXIF's or ISO's.
        mailed = parsedate(typed := legacy_text(text))
        blocks.plain.fallback_date = first_date(
            [typed, *(["{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*mailed)] if mailed else [])]
        )
    elif key in (b"Copyright", b"Author"):
        blocks.plain.fields["copyright" if key == b"Copyright" else "creator"] = legacy_text(text)
    else:
        (blocks.plain.titles if key == b"Title" else blocks.plain.captions).append(legacy_text(text))
