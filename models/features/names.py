"""What a column's name reveals: a basis on which lenders may not discriminate, or an identifier.

Names are matched by whole word, so `person_age` is an age and `mortgage` is not. This is a
safety net for the usual spellings. It cannot find a proxy or a column with an opaque name.
"""

import re
import unicodedata

# English, then Spanish, Portuguese, French, Italian, German, Dutch, Polish, Turkish, Indonesian,
# Russian, Chinese, Japanese and Korean, where they differ. Accents are ignored.
_PHRASES = {
    "age": "age, ages, edad, idade, faixa etaria, età, alter, lebensalter, leeftijd, wiek, yaş, "
    "umur, usia, возраст, 年龄, 年齡, 年齢, 나이, 연령",
    "date of birth": "birth, birthday, birthdate, birthyear, dateofbirth, dob, yob, born, "
    "nacimiento, nascimento, naissance, nascita, geburtsdatum, geburtsjahr, geboortedatum, "
    "urodzenia, рождения, 出生, 生年月日, 생년월일",
    "sex": "sex, gender, male, female, pregnant, pregnancy, sexo, genero, sexe, sesso, geschlecht, "
    "geslacht, płeć, cinsiyet, kelamin, пол, 性别, 性別, 성별",
    "marital status": "marital, maritalstatus, marriage, married, divorced, widowed, "
    "civil status, family status, personal status, estado civil, estadocivil, etat civil, "
    "matrimonial, matrimoniale, situation familiale, stato civile, familienstand, "
    "burgerlijke staat, stan cywilny, medeni, семейное положение, 婚姻, 婚否, 결혼",
    "race": "race, racial, ethnicity, ethnic, skin color, skin colour, caste, hispanic, raza, "
    "raça, etnia, ethnie, razza, rasse, раса, 种族, 種族, 民族, 人種, 인종",
    "religion": "religion, religious, religião, religione, konfession, religie, agama, религия, "
    "宗教, 종교",
    "national origin": "nationality, national origin, native country, country of origin, "
    "citizenship, foreign worker, foreigner, immigrant, nacionalidad, nacionalidade, "
    "estrangeiro, extranjero, nationalité, nazionalità, staatsangehörigkeit, gastarbeiter, "
    "nationaliteit, гражданство, национальность, 国籍, 國籍, 국적",
    "disability": "disability, handicap, discapacidad, behinderung, 残疾",
    "sexual orientation": "sexual orientation, sexuality",
}
# Credit files are full of ages that are not a person's.
_THING_WITH_AN_AGE = re.compile(
    r"\b(account|acct|acc|credit|file|loan|trade|tradeline|line|oldest|newest|youngest|history"
    r"|bureau|card|debt|car|vehicle|auto|asset|property|building|house|home|business|company"
    r"|firm|phone|email|address|relationship)s?\b"
)
_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _WORD.findall(_CAMEL_HUMP.sub(" ", plain).casefold())


def _pattern(phrase: str) -> str:
    # Chinese, Japanese and Korean names are written without spaces between their words.
    unspaced = unicodedata.east_asian_width(phrase[0]) == "W"
    words = " ".join(_words(phrase))
    return words if unspaced else rf"\b{words}\b"


_PATTERNS = {
    basis: re.compile("|".join(map(_pattern, phrases.split(", "))))
    for basis, phrases in _PHRASES.items()
}


def protected_basis(name: str) -> str | None:
    """What a column of this name reveals, such as "age" or "sex", or None."""
    words = " ".join(_words(name))
    for basis, pattern in _PATTERNS.items():
        if basis == "age" and _THING_WITH_AN_AGE.search(words):
            continue
        if pattern.search(words):
            return basis
    return None


def names_an_identifier(name: str, *, anywhere: bool) -> bool:
    """Whether the name starts or ends with a word such as "id", or else holds one `anywhere`."""
    words = _words(name)
    return not {"id", "uid", "uuid", "guid"}.isdisjoint(
        words if anywhere else words[:1] + words[-1:]
    )
