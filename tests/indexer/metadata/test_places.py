"""Where a picture was taken, its rights and its camera's settings."""

import json

import pytest
from PIL import PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from media import LAGOS, LONDON, PORTLAND, taken_at
from photos import bag, iptc, photo, read, xmp
from psm_indexer.metadata import with_metadata
from psm_indexer.metadata.facts import date_in_name
from psm_indexer.metadata.places import place_names
from psm_indexer.sources.record import Record

pytestmark = pytest.mark.quick

EXIF = 'xmlns:exif="http://ns.adobe.com/exif/1.0/"'


@pytest.mark.parametrize(
    ("point", "names"),
    [
        (LONDON, ("London", "England", "United Kingdom")),
        ((51.556, -0.178), ("London", "England", "United Kingdom")),
        (PORTLAND, ("Portland", "Oregon", "United States")),
        (LAGOS, ("Lagos", "Faro", "Portugal")),
        ((40.7282, -74.0776), ("Jersey City", "New Jersey", "United States")),
        ((-33.8568, 151.2153), ("Sydney", "New South Wales", "Australia")),
        ((30, -40), (None, None, None)),
    ],
)
def test_coordinates_give_town_region_and_country(point, names):
    found = read(taken_at(point))[0].fields
    assert tuple(map(found.get, ("city", "state", "country"))) == names
    assert tuple(map(float, found["coordinates"].split(","))) == pytest.approx(point, abs=1e-4)


def test_the_date_line_is_no_border():
    assert place_names(-16.8, -179.99)["country"] == "Fiji"


def test_a_device_without_a_fix_gives_no_place():
    assert read(taken_at((0, 0)))[0].fields == {}


def test_coordinates_are_read_from_xmp_takeout_and_videos(tmp_path):
    packet = xmp("", f'{EXIF} exif:GPSLatitude="51,30.04N" exif:GPSLongitude="0,7,28W"')
    unknown, known = ({"latitude": north, "longitude": east} for north, east in ((0, 0), LONDON))
    (sidecar := tmp_path / "a.json").write_text(
        json.dumps({"creationTime": {}, "geoData": unknown, "geoDataExif": known})
    )
    records = [read(photo(xmp=packet)), read(photo(), sidecars=[str(sidecar)])]
    for name in ("location", "com.apple.quicktime.location.iso6709"):
        records.append(with_metadata(Record("a", "/a.mov"), b"", said={name: "+51.5007-000.1246+012.000/"}))
    assert [record.fields["city"] for record, _ in records] == ["London"] * 4


def test_what_the_owner_wrote_wins(tmp_path):
    shown = bag("ext:LocationShown", "<rdf:Description ext:City='Londres' ext:Sublocation='Big Ben'/>")
    (sidecar := tmp_path / "a.xmp").write_bytes(xmp(shown, 'ps:City="Elsewhere" ps:State="Angleterre"'))
    found = read(taken_at(LONDON), sidecars=[str(sidecar)], fields={"country": "UK"})[0].fields
    assert [found[name] for name in ("sublocation", "city", "state", "country")] == [
        "Big Ben",
        "Londres",
        "Angleterre",
        "UK",
    ]
    assert "sublocation" in read(taken_at(LONDON))[0].fields
    assert "sublocation" not in read(taken_at(LONDON), fields={"City": "Camden"})[0].fields


def test_rights_and_camera_facts_are_fields():
    older = iptc((40, b"Embargo"), (92, b"Old Town"), (95, b"Bavaria"), (110, b"Agency"), (116, b"A. Lee"))
    rights = 'xmlns:r="http://ns.adobe.com/xap/1.0/rights/" r:UsageTerms="Editorial only"'
    assert read(photo(iim=older, xmp=xmp("", rights)))[0].fields == {
        "instructions": "Embargo",
        "sublocation": "Old Town",
        "state": "Bavaria",
        "credit": "Agency",
        "copyright": "A. Lee",
        "usage_terms": "Editorial only",
    }
    camera = taken_at((0, 0), LensModel="EF50mm f/1.8", FocalLength=IFDRational(42, 10), ISOSpeedRatings=400)
    assert read(camera)[0].fields == {"lens": "EF50mm f/1.8", "focal_length": "4.2 mm", "iso": "400"}


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("IMG_20190412_153000.jpg", "2019-04-12T15:30:00"),
        ("PXL_20210102_030405678.jpg", "2021-01-02T03:04:05"),
        ("IMG-20190412-WA0003.jpg", "2019-04-12T00:00:00"),
        ("Screenshot 2020-05-06 at 10.11.12.png", "2020-05-06T10:11:12"),
        ("1965.07.04 picnic.tif", "1965-07-04T00:00:00"),
        *(
            (name, "")
            for name in ("2019041234_ab.jpg", "4820190412.jpg", "20191340.jpg", "20990101.jpg", "2019-0412.jpg")
        ),
    ],
)
def test_a_date_in_a_files_name(name, date):
    assert date_in_name(name) == date


@pytest.mark.parametrize("written", ["Fri, 12 Apr 2019 15:30:00 +0100", "2019:04:12 15:30:00", "2019-04-12T15:30:00Z"])
def test_a_name_stands_in_only_where_the_file_has_no_date(written):
    (texts := PngImagePlugin.PngInfo()).add_text("Creation Time", written)
    named = Record("a", "/photos/2001-02-03.png")
    assert with_metadata(named, photo("PNG", pnginfo=texts))[0].fields == {"date": "2019-04-12T15:30:00"}
    assert with_metadata(named, photo("PNG"))[0].fields == {"date": "2001-02-03T00:00:00"}
