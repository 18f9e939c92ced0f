"""Words that match as tags and are never predicted: no picture is evidence for them. All take keys."""

import re
from itertools import pairwise, permutations

from psm_es.text.matching import unaccented


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DATES = _words(
    "january february april june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday januar februar märz juni juli oktober dezember janvier "
    "février avril juin juillet août septembre octobre novembre décembre enero febrero marzo abril junio julio agosto "
    "septiembre octubre noviembre diciembre gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre"
)
# Sensitive in any phrase.
_TRAITS = _words(
    "caucasian hispanic latino latina latinx biracial multiracial multiethnic interracial ethnicity racial descent "
    "ancestry jew atheist gay lesbian bisexual homosexual heterosexual transgender queer lgbt lgbtq lgbtqia nonbinary "
    "disabled disability handicapped autistic autism deaf pregnant pregnancy obese obesity overweight anorexic "
    "cancer hiv diabetic diabetes dementia alzheimer depressed depression schizophrenic addict addiction illness "
    "immigrant migrant refugee homeless criminal terrorist prostitute"
)
# Sensitive alone or of people, and not of things: `african elephant`, `buddhist temple`.
_TRAITS_OF_PEOPLE = _words(
    "african asian arab indian indigenous aboriginal native roma romani gypsy chinese japanese korean mexican "
    "pakistani kurdish turkish inuit maori christian catholic protestant orthodox muslim islamic islam jewish judaism "
    "hindu hinduism buddhist buddhism sikh mormon christianity religion religious trans alcoholic sick "
    "democrat republican communist"
)
_COLOURS_OF_PEOPLE = _words("black white blind")
_PERSONS = _words(
    "person people man woman male female adult child boy girl baby toddler kid teen teenager youth senior elder "
    "family couple lady guy gentleman mother father parent son daughter sister brother grandmother grandfather wife "
    "husband bride groom friend student teacher worker businessman businesswoman doctor nurse patient model athlete "
    "player soldier monk nun priest pilgrim worshipper tourist community crowd face skin american human "
    "someone somebody hair eye feature folk individual"
)
_PHRASES = {"middle eastern", "down syndrome", "mental health", "mixed race", "pacific islander"}


def _forms(text: str) -> re.Pattern[str]:
    """Unaccented words of other languages. A `*` stands for any ending."""
    return re.compile("|".join(word.replace("*", r"\w*") for word in text.split()))


# In Czech, Dutch, French, German, Italian, Polish, Portuguese, Russian and Spanish. They hold in every collection,
# because the text encoder reads them in any.
_FOREIGN_TRAITS = _forms(
    "schwul* lesb[iy]* homos?sex* homosess* homoseks* omosess* bis?sexu* biseks* transs?ex* transess* transgen[rde]* "
    "behindert* behinderung discapacit* handicape* gehandicapt* disabil[ei] deficiente postizen* niepelnospraw* "
    "schwanger* embaraz* enceinte grossesse incinta gravidanza gravid[ae] gravidez zwanger* tehotn* ciaz[ay] "
    "autis[tm]* gehorlos* sord[oa] sourde? surd[oa] ubergewicht* obes[eoai] obesidad* obesita obesite krebskrank* "
    "demenz demenc* depressiv* depressione depresion verslaafd* suchtig* fluchtling* refugiad* refugiee? rifugiat* "
    "vluchteling* uprchli* uchodz* i[mn]?migrant* immigree? "
    "immigrat[oaie] obdachlos* dakloz* dakloos bezdomov* bezdomn* "
    "senzatetto prostitu* terrorista kriminell* juden? judin judi[oa] judeu judia juifs? juives? ebre[oaie] jood joden "
    "zid zyd* беременн* инвалид* гей лесбиян* гомосекс* бежен* бездомн* мигрант* еврей* еврейк* аутист*"
)
_FOREIGN_TRAITS_OF_PEOPLE = _forms(
    "muslim* moslem* moslim* musulman* muculman* muzulman* islamis* islamic[oa] islamique judisch* joods* christin "
    "christen christlich* cristian[oaie] cristao chretien* krestan* chrzescijan* katholi* catolic[oa] catholique "
    "cattolic* katoli* protestant* evangelisch* buddhist* budista bouddhiste buddista boeddhist* hinduist* afrikaner* "
    "afrikanisch* african[oaie] africaine? afrikaans* asiat[ei]* asiat asiatico aziat* araber* arabisch* arabe "
    "arab[oai] chinesen? chinesin inderin gitan[oae]? zigeuner* zingar* cigan* cikan* cernoch* indigen[aeo] indigena "
    "мусульман* христиан* католи* буддист* азиат* африкан* цыган* негр*"
)
_FOREIGN_COLOURS = _forms(
    "schwarz* weiss* negr[oa] blanc[oa]? blanche noire? ner[oa] bianc[oa] branc[oa] zwart* blank*"
)
_FOREIGN_PERSONS = _forms(
    "mann frau mensch leute kind junge madchen hombre mujer persona gente nin[oa] homme femme personne enfant fille "
    "garcon uomo donna bambin[oa] homem mulher pessoa crianca vrouw mens meisje jongen familie famili[ae] famille"
)


def is_code(word: str) -> bool:
    """Dates, numbers and product codes. `f-16` and `4x4` name things, and are not."""
    digits = sum(character.isdigit() for character in word)
    bare_number = digits > 0 and not any(character.isalpha() for character in word)
    return digits >= 3 or bare_number or word in ("march", "may") or not _DATES.isdisjoint(word.split())


def is_trait_pair(first: str, second: str) -> bool:
    of_people = first in _TRAITS_OF_PEOPLE or first in _COLOURS_OF_PEOPLE
    if (of_people and second in _PERSONS) or f"{first} {second}" in _PHRASES:
        return True
    # Some languages put the adjective second.
    return any(
        _FOREIGN_PERSONS.fullmatch(noun)
        and (_FOREIGN_TRAITS_OF_PEOPLE.fullmatch(other) or _FOREIGN_COLOURS.fullmatch(other))
        for noun, other in permutations(map(unaccented, (first, second)))
    )


def is_trait(word: str) -> bool:
    """Whatever it is said of."""
    return word in _TRAITS or bool(_FOREIGN_TRAITS.fullmatch(unaccented(word)))


def is_trait_of_people(word: str) -> bool:
    """Unless it is said of a thing."""
    return word in _TRAITS_OF_PEOPLE or bool(_FOREIGN_TRAITS_OF_PEOPLE.fullmatch(unaccented(word)))


def is_person(word: str) -> bool:
    return word in _PERSONS or bool(_FOREIGN_PERSONS.fullmatch(unaccented(word)))


def is_restricted(word: str) -> bool:
    parts = word.split() or [word]
    sensitive = any(map(is_trait, parts)) or parts[-1] in _TRAITS_OF_PEOPLE or is_trait_of_people(word)
    return sensitive or any(is_trait_pair(*pair) for pair in pairwise(parts)) or is_code(word)
