"""Tags and predictions as XMP sidecars, in the properties that photo managers read."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from operator import methodcaller
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

from psm_es.document.schema import is_url
from psm_es.engine.dialect import Json
from psm_es.store.files import decoded
from psm_indexer.features.locations import shown
from psm_indexer.ledger import Ledger
from psm_indexer.sources.ids import scratch_database
from psm_indexer.sources.keywords import PREDICTED_BRANCH

_LONGEST_NAME = 200
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:psm="urn:psm-es:xmp:1"
    xmlns:digiKam="http://www.digikam.org/ns/1.0/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">
   <dc:subject><rdf:Bag>{}</rdf:Bag></dc:subject>
   <lr:hierarchicalSubject><rdf:Bag>{}</rdf:Bag></lr:hierarchicalSubject>
   <digiKam:TagsList><rdf:Seq>{}</rdf:Seq></digiKam:TagsList>
   <Iptc4xmpExt:PersonInImage><rdf:Bag>{}</rdf:Bag></Iptc4xmpExt:PersonInImage>
   <psm:predictedWords><rdf:Bag>{}</rdf:Bag></psm:predictedWords>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def write_sidecars(ledger: Ledger, rows: Iterable[Json], short_names: bool) -> list[str]:
    """Returns the names that were left as they are: someone else's files, or taken by another document of this run."""
    kept = []
    with closing(scratch_database()) as taken:
        taken.execute("CREATE TABLE names (name TEXT PRIMARY KEY)")
        for row in rows:
            for names in _names(row, short_names):
                insert = "INSERT OR IGNORE INTO names VALUES (?)"
                name = next((name for name in names if taken.execute(insert, (shown(name),)).rowcount), None)
                if name and ledger.may_write(name):
                    ledger.write(name, methodcaller("write", xmp_of(row)))
                else:
                    kept.append(shown(name or names[-1]))
    return kept


def xmp_of(row: Json) -> str:
    predicted, tree = row["predicted_words"], row["tree"]
    paths = [*tree, *([PREDICTED_BRANCH, word] for word in predicted)]
    # A slash within a level is written as Immich does.
    slashed = ["/".join(level.replace("/", "|") for level in levels) for levels in paths]
    lists = (dict.fromkeys(chain(*tree)), map("|".join, paths), slashed, row["people"], predicted)
    return _XMP.format(*("".join(f"<rdf:li>{escape(_NOT_XML.sub('', w))}</rdf:li>" for w in each) for each in lists))


def _names(row: Json, short_names: bool) -> Iterator[list[str]]:
    """For each sidecar, the names to try. They mirror the source's folders; images from elsewhere share the id's."""
    paths = [Path(decoded(reference)) for reference in row["references"] if not is_url(reference)]
    inside = [path for path in paths if not path.is_absolute() and ".." not in path.parts]
    for path in inside:
        # `a.jpg` and `a.png` cannot both have `a.xmp`.
        yield [str(path.with_suffix(".xmp")), f"{path}.xmp"] if short_names else [f"{path}.xmp"]
    if len(inside) < len(row["references"]):
        name = quote(row["id"], safe="")
        yield [f"{name if len(name) < _LONGEST_NAME else hashlib.sha256(name.encode()).hexdigest()}.xmp"]
