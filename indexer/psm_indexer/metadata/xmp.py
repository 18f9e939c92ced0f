"""XMP, embedded or in a sidecar.

Only the properties named here are read, so predictions exported under `urn:psm-es:xmp:1` never come back as tags.
"""

import io
import math
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from psm_es.errors import PsmError
from psm_indexer.metadata.facts import Facts, camera_name, degrees, first_date, measured, point_at

MAX_XMP_BYTES = 4 << 20
MAX_XMP_DEPTH = 64

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DC = "{http://purl.org/dc/elements/1.1/}"
_XMP = "{http://ns.adobe.com/xap/1.0/}"
_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_TIFF = "{http://ns.adobe.com/tiff/1.0/}"
_PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
_LIGHTROOM = "{http://ns.adobe.com/lightroom/1.0/}"
_DIGIKAM = "{http://www.digikam.org/ns/1.0/}"
_IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_IPTC_CORE = "{http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/}"
_RIGHTS = "{http://ns.adobe.com/xap/1.0/rights/}"
_NEWER_EXIF = "{http://cipa.jp/exif/1.0/}"
_AUXILIARY = "{http://ns.adobe.com/exif/1.0/aux/}"
_REGIONS = "{http://www.metadataworkinggroup.com/schemas/regions/}"
_WINDOWS = "{http://ns.microsoft.com/photo/1.0/}"
_WINDOWS_REGION = "{http://ns.microsoft.com/photo/1.2/t/Region#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def read_xmp(packet: bytes) -> Facts:
    root = _parse(packet)
    # Deeper descriptions are about other things, such as the files that were pasted into this one.
    subjects = [subject for rdf in root.iter(f"{_RDF}RDF") for subject in rdf]

    def values(*names: str) -> list[str]:
        return [value for name in names for subject in subjects for value in _values(subject, name)]

    def first(name: str) -> str:
        return next(iter(values(name)), "")

    def place(part: str, older: str) -> str:
        """The location shown comes first, and where the camera stood last."""
        shown, created = (
            [
                value
                for each in subjects
                for held in each.findall(f"{_IPTC}Location{kind}")
                for inner in held.iter()
                for value in _values(inner, _IPTC + part)
            ]
            for kind in ("Shown", "Created")
        )
        return next(filter(str.strip, [*shown, first(older), *created]), "")

    keywords, listed = values(f"{_DC}subject"), values(f"{_DIGIKAM}TagsList")
    plain = set(keywords)
    paths = [_barred(path, plain) for path in listed or values(f"{_WINDOWS}LastKeywordXMP")]
    return Facts(
        keywords=[] if listed else keywords,
        paths=paths if listed else values(f"{_LIGHTROOM}hierarchicalSubject") + paths,
        is_final=bool(listed),
        people=values(f"{_IPTC}PersonInImage") + _faces(root),
        titles=values(f"{_DC}title"),
        headlines=values(f"{_PHOTOSHOP}Headline"),
        captions=values(f"{_DC}description", f"{_EXIF}UserComment"),
        date=first_date(values(f"{_EXIF}DateTimeOriginal", f"{_PHOTOSHOP}DateCreated")),
        fallback_date=first_date(values(f"{_XMP}CreateDate")),
        fields={
            "camera": camera_name(first(f"{_TIFF}Make"), first(f"{_TIFF}Model")),
            "creator": "; ".join(values(f"{_DC}creator")),
            "city": place("City", f"{_PHOTOSHOP}City"),
            "state": place("ProvinceState", f"{_PHOTOSHOP}State"),
            "country": place("CountryName", f"{_PHOTOSHOP}Country"),
            "sublocation": place("Sublocation", f"{_IPTC_CORE}Location"),
            "rating": first(f"{_XMP}Rating"),
            "credit": first(f"{_PHOTOSHOP}Credit"),
            "copyright": first(f"{_DC}rights"),
            "usage_terms": first(f"{_RIGHTS}UsageTerms"),
            "instructions": first(f"{_PHOTOSHOP}Instructions"),
            "lens": (first(f"{_NEWER_EXIF}LensModel") or first(f"{_AUXILIARY}Lens")).strip("- "),
            "focal_length": measured(first(f"{_EXIF}FocalLength"), "mm"),
            "iso": measured(first(f"{_NEWER_EXIF}PhotographicSensitivity") or first(f"{_EXIF}ISOSpeedRatings")),
        },
        point=point_at(_degrees(first(f"{_EXIF}GPSLatitude")), _degrees(first(f"{_EXIF}GPSLongitude"))),
    )


def _degrees(text: str) -> float:
    """`51,30.5N`, `51,30,30N` or `-0.12`."""
    found = re.fullmatch(r"(-?\d+(?:\.\d+)?(?:,\d+(?:\.\d+)?){0,2}) ?([NSEW]?)", text.strip())
    return degrees(list(map(float, found[1].split(","))), found[2]) if found else math.nan


def _barred(path: str, keywords: set[str]) -> str:
    """From `/` between levels to `|`. Immich writes `AC/DC` as `AC|DC`, and digiKam leaves it to the plain keywords."""
    levels = path.split("/")
    start = next(
        (n for n in range(min(len(levels) - 1, MAX_XMP_DEPTH)) if "/".join(levels[n:]) in keywords), len(levels)
    )
    return "|".join(level.replace("|", "/") for level in [*levels[:start], "/".join(levels[start:])] if level)


def _parse(packet: bytes) -> Element:
    if len(packet) > MAX_XMP_BYTES:
        raise PsmError(f"it is over the limit of {MAX_XMP_BYTES:,} bytes")
    depth = 0
    try:
        for event, element in iterparse(io.BytesIO(packet.lstrip()), ("start", "end"), forbid_dtd=True):
            depth += 1 if event == "start" else -1
            if depth > MAX_XMP_DEPTH:
                raise PsmError(f"it is nested deeper than the limit of {MAX_XMP_DEPTH} levels")
            if depth == 0:
                # Stopping here passes over the padding that writers leave after the root element.
                root: Element = element
                return root
    except DefusedXmlException as error:
        raise PsmError("it has a document type declaration, which XMP does not allow") from error
    except ParseError as error:
        raise PsmError(f"it is not valid XML ({error})") from error
    raise PsmError("it is empty")


def _values(subject: Element, name: str) -> list[str]:
    """A property is an attribute, an element with text, or an element with a list. The default language is first."""
    values = [subject.attrib[name]] if name in subject.attrib else []
    for element in subject:
        if element.tag == name:
            items = sorted(element.iter(f"{_RDF}li"), key=lambda item: item.get(_LANGUAGE) != "x-default")
            values += [item.text or "" for item in items or [element]]
    return values


def _faces(root: Element) -> list[str]:
    names = []
    for element in root.iter():
        names += _values(element, f"{_WINDOWS_REGION}PersonDisplayName")
        # Regions also mark pets, bar codes and the point of focus.
        if _values(element, f"{_REGIONS}Type") == ["Face"]:
            names += _values(element, f"{_REGIONS}Name")
    return names
