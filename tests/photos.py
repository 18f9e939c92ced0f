"""Photo files with metadata, and what is read from them."""

import io
import struct

from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from psm_indexer.metadata import with_metadata
from psm_indexer.sources.record import Record


def xmp(body, attributes=""):
    return f"""<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
        xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
        xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmlns:ps="http://ns.adobe.com/photoshop/1.0/"
        xmlns:rs="http://www.metadataworkinggroup.com/schemas/regions/" xmlns:dk="http://www.digikam.org/ns/1.0/"
        xmlns:mp="http://ns.microsoft.com/photo/1.2/t/Region#" xmlns:psm="urn:psm-es:xmp:1" {attributes}>
        {body}</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def bag(name, *items):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"


def iptc(*datasets):
    return b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value for number, value in datasets)


def exif(taken=None, comment=None, **tags):
    block = Image.Exif()
    for name, value in tags.items():
        block[Tag[name]] = (value + "\0").encode("utf-16-le") if name.startswith("XP") else value
    if taken or comment:
        block[ExifTags.IFD.Exif] = {Tag.DateTimeOriginal: taken} if taken else {Tag.UserComment: comment}
    return block.tobytes()


def photo(format="JPEG", iim=b"", **options):
    buffer = io.BytesIO()
    Image.new("RGB", (32, 32), "teal").save(buffer, format, **options)
    data = buffer.getvalue()
    if not iim:
        return data
    resource = b"Photoshop 3.0\08BIM\x04\x04\0\0" + struct.pack(">I", len(iim)) + iim
    return data[:2] + b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource + data[2:]


def read(data, **known):
    return with_metadata(Record("a", "/photos/a.jpg", **known), data)
