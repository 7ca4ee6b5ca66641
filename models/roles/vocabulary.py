"""What a set of labels reveals: that they are sexes, races, religions or nationalities, say.

The labels are a category's values, or the names of flags that share out the rows between them.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

from riskplane.models.parsing.column_names import any_of, words_of

_MOST_ROWS = 0.6
_LOCALES = ("en", "es", "pt", "fr", "it", "de", "nl", "pl", "tr", "id", "ru", "zh", "ja", "ko")

_REVEALING = {
    "sexes": any_of(
        "male, female, man, woman, men, women, mr, mrs, ms, miss, masculino, femenino, feminino, "
        "hombre, mujer, homem, mulher, homme, femme, masculin, féminin, monsieur, madame, maschio, "
        "femmina, uomo, donna, männlich, weiblich, mann, frau, herr, vrouw, mężczyzna, kobieta, "
        "erkek, kadın, pria, wanita, laki laki, perempuan, мужской, женский, муж, жен, 男, 女, "
        "남성, 여성, 남자, 여자"
    ),
    "marital states": any_of(
        "married, unmarried, divorced, widow, widowed, widower, separated, cohabiting, "
        "civil partnership, soltero, soltera, solteiro, solteira, casado, casada, divorciado, "
        "divorciada, viudo, viuda, viúvo, viúva, célibataire, marié, mariée, divorcé, veuf, veuve, "
        "celibe, nubile, coniugato, sposato, divorziato, vedovo, ledig, verheiratet, geschieden, "
        "verwitwet, gehuwd, ongehuwd, gescheiden, żonaty, zamężna, kawaler, panna, evli, bekar, "
        "menikah, lajang, женат, замужем, холост, разведен, "
        "已婚, 未婚, 离婚, 离异, 既婚, 기혼, 미혼"
    ),
    "races": any_of(
        "african, caucasian, asian, hispanic, latino, latina, native american, american indian, "
        "alaska native, pacific islander, aboriginal, indigenous, maori, roma people, multiracial, "
        "nonwhite, non white, coloured, mestizo, indígena, pardo, parda, afrodescendiente, "
        "african american, afro american, native hawaiian, hisp, asiatisch, asiatique, asiático, "
        "汉族, 回族, 壮族, 满族"
    ),
    "religions": any_of(
        "christian, catholic, protestant, orthodox, muslim, islam, jewish, judaism, hindu, "
        "buddhist, sikh, atheist, christianity, hinduism, buddhism, católico, católica, "
        "evangélico, evangélica, judío, catholique, musulman, juif, cattolico, musulmano, "
        "katholisch, evangelisch, muslimisch, jüdisch, konfessionslos, katholiek, moslim, "
        "sunni, shia, baptist, methodist, lutheran, anglican, mormon, "
        "katolik, kristen, müslüman, hristiyan, православие, ислам, "
        "佛教, 基督教, 伊斯兰教, 불교, 기독교"
    ),
    "citizenships": any_of("citizen, noncitizen, foreigner, immigrant, inländer, ausländer"),
    "sexual orientations": any_of("heterosexual, homosexual, bisexual, gay, lesbian"),
}
# These count only as a whole label: `white collar` and `single family` say something else.
_AS_A_WHOLE = {
    "marital states": any_of("single"),
    "citizenships": any_of("foreign"),
    "races": any_of(
        "white, black, blanco, blanca, negro, negra, branco, branca, preto, preta, blanc, noir, "
        "weiß, schwarz, bianco, nero, wht, blk"
    ),
}
# These are colours that no ethnic group is called by.
PAINT = any_of(
    "red, blue, green, silver, grey, gray, gold, platinum, rojo, azul, gris, plata, prata, "
    "vermelho, rouge, bleu, rot, blau, grau, silber, rosso, blu, grigio"
)
_NO_ANSWER = any_of(
    "other, others, unknown, none, not, na, xna, u, x, o, mixed, otro, outro, autre, andere, "
    "sonstige, divers, altro, 其他"
)
_WITHHELD = any_of("not provided, not available, not applicable, not stated, prefer not, joint")
# Alone, these are as likely a state, or a missed payment.
_SHORT_TITLES = ("mr", "ms", "miss")
_SEX_INITIALS = ({"m", "f"}, {"h", "f"}, {"m", "k"}, {"м", "ж"})
# A car has a colour and a nationality too, and a loan is repaid by the French or German method.
# A product's initials may spell countries, and bands of days may look like ages.
_THING = any_of(
    "car, vehicle, auto, make, brand, paint, card, product, cuisine, currency, method, "
    "amortization, amortisation, fahrzeug, voiture, coche, vehiculo, veiculo, carro, "
    "prod, channel, frequency, freq, term, tenor, days, months, dpd, delinquency, delinq, arrears"
)
_PLACE = any_of(
    "residence, address, property, collateral, branch, office, market, state, region, province, "
    "company, firm, business, incorporation, domicile, issuer, merchant, booking, risk, wohnsitz, "
    "residencia"
)
_PEOPLE_ENDING = re.compile(
    r"[aein]|i?an[oa]?|es[ae]?|ish|en[oa]|ense|ien(ne)?|aine?|[ao]ise?|isch|er|eir[oa]|人|籍"
)
_AGE_BAND = re.compile(r"\D{0,12}(\d\d)(?:\D{1,5}(\d\d))?[^\d%]{0,12}")


def what_labels_are(rows: Mapping[str, int], name: str = "") -> str | None:
    """Return what the labels reveal, such as "sexes", from their rows and the column's name."""
    about = " ".join(words_of(name))
    labels: dict[str, int] = {}
    for label, count in rows.items():
        words = " ".join(words_of(label))
        if not (_NO_ANSWER.fullmatch(words) or _WITHHELD.search(words)):
            labels[words] = labels.get(words, 0) + count
    if set(labels) in _SEX_INITIALS and not any(map(str.isdigit, "".join(rows))):
        return "sexes"
    if _THING.search(about) or any(map(PAINT.fullmatch, labels)):
        return None
    if _are_age_bands(list(rows)):
        return "age bands"
    if {"m", "s", "d"} <= set(labels) <= {"m", "s", "d", "w"}:
        return "marital states"
    if {"w", "b", "h"} <= set(labels) <= {"w", "b", "h", "a", "n", "i", "p"}:
        return "races"

    def mostly(matches: Callable[[str], object], least: int) -> bool:
        found = [count for words, count in labels.items() if matches(words)]
        return len(found) >= least and sum(found) >= _MOST_ROWS * sum(labels.values())

    for what, pattern in _REVEALING.items():
        # One label is enough beside `other`, but `single` alone could be a kind of application.
        if mostly(partial(_is_one_of, what), 2) or (len(labels) == 1 and mostly(pattern.search, 1)):
            return what
    if _PLACE.search(about) or len(labels) < 2:
        return None
    if len(labels) > 2 and {label.upper() for label in labels} <= _country_codes():
        return "countries"
    return "nationalities or countries" if mostly(_is_a_nationality, 2) else None


def what_a_label_is(label: str) -> str | None:
    """Return what one label reveals as a whole, such as a flag called `muslim`."""
    words = " ".join(words_of(label))
    if words in _SHORT_TITLES:
        return None
    for what, pattern in (*_REVEALING.items(), *_AS_A_WHOLE.items()):
        if any(map(pattern.fullmatch, words.split(" or "))):
            return what
    return "nationalities" if words in _peoples(("en",)) else None


def _is_one_of(what: str, words: str) -> bool:
    whole = _AS_A_WHOLE.get(what)
    return bool(_REVEALING[what].search(words) or (whole and whole.fullmatch(words)))


def _are_age_bands(labels: list[str]) -> bool:
    """Recognise bands such as `18-25` and `65+`, which begin at adulthood and reach old age."""
    bands = [band for label in labels if (band := _AGE_BAND.fullmatch(label))]
    limits = [int(limit) for band in bands for limit in band.groups() if limit]
    closed = sum(band[2] is not None for band in bands)
    if closed < 2 or len(bands) < len(labels) - 1:
        return False
    return min(limits) in (16, 17, 18, 19, 21, 25) and 55 <= max(limits) <= 99


def _is_a_nationality(words: str) -> bool:
    """Recognise a country, a language (`German`), or either's stem with an ending (`Mexican`)."""
    words = re.sub("^(white|black|asian) ", "", words)
    if words in _peoples(_LOCALES) or words in _countries():
        return True
    return any(
        _PEOPLE_ENDING.fullmatch(words[cut:]) and words[:cut] in _stems()
        for cut in range(max(len(words) - 5, 2), len(words))
    )


def load_names() -> None:
    """Read the names of peoples and countries ahead of need, and drop the rest of Babel's data."""
    for locale in _LOCALES:
        _names_in(locale)
        localedata.clear_caches()
    _stems()


class _Names(NamedTuple):
    languages: set[str]
    """Those with two-letter codes, whose names most peoples share."""
    countries: set[str]


@cache
def _names_in(locale: str) -> _Names:
    languages, territories = Locale(locale).languages.items(), Locale(locale).territories.items()
    return _Names(
        {" ".join(words_of(name)) for code, name in languages if len(code) == 2},
        # A code of digits is a continent's.
        {" ".join(words_of(name)) for code, name in territories if code.isalpha()},
    )


@cache
def _peoples(locales: tuple[str, ...]) -> frozenset[str]:
    named = {name for locale in locales for name in _names_in(locale).languages if len(name) > 3}
    return frozenset(named | {"american", "british", "swiss"})


@cache
def _countries() -> frozenset[str]:
    named = {name for locale in _LOCALES for name in _names_in(locale).countries}
    return frozenset(named | {"usa", "us", "uk", "turkey"})


@cache
def _country_codes() -> frozenset[str]:
    """Return ISO 3166's two-letter codes, and the three-letter ones that are their aliases."""
    codes = (*Locale("en").territories, *get_global("territory_aliases"))
    return frozenset(filter(str.isalpha, codes))


@cache
def _stems() -> frozenset[str]:
    names = _countries() | _peoples(_LOCALES)
    return names | {name[:-cut] for name in names for cut in (1, 2) if len(name) - cut > 3}
