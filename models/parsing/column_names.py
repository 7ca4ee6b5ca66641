"""What a column's name reveals: a protected characteristic, an identifier, a code or an amount.

Names are matched by whole word, so `person_age` is an age and `mortgage` is not. A name is
half of the evidence: `riskplane.models.roles` also reads the values.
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
    "geschl, geslacht, płeć, cinsiyet, kelamin, пол, 性别, 性別, 성별",
    "marital status": "marital, maritalstatus, marriage, married, divorced, widowed, "
    "civil status, family status, personal status, estado civil, estadocivil, etat civil, "
    "matrimonial, matrimoniale, situation familiale, stato civile, familienstand, "
    "burgerlijke staat, stan cywilny, medeni, семейное положение, 婚姻, 婚否, 결혼",
    "race": "race, racial, ethnicity, ethnic, skin color, skin colour, caste, hispanic, raza, "
    "minority, raça, etnia, ethnie, ethnizität, razza, rasse, раса, 种族, 種族, 民族, 人種, 인종, "
    "bisg, bifsg, fbisg, aian, nhpi, nhopi, aapi, bame, nonwhite, non white, multiracial, "
    "african american, caucasian, latino, latina, latinx",
    "religion": "religion, religious, religião, religione, konfession, religie, agama, религия, "
    "宗教, 종교",
    "national origin": "nationality, nation, national origin, native country, country of origin, "
    "citizen, citizenship, foreign worker, foreigner, immigrant, nacionalidad, nacionalidade, "
    "estrangeiro, extranjero, nationalité, nazionalità, staatsangehörigkeit, gastarbeiter, "
    "nationalität, staatsbürgerschaft, herkunftsland, cittadinanza, nationaliteit, obywatelstwo, "
    "uyruk, гражданство, национальность, 国籍, 國籍, 국적",
    "disability": "disability, handicap, discapacidad, behinderung, 残疾",
    "sexual orientation": "sexual orientation, sexuality",
}
# Credit files are full of ages that are not a person's.
_THING_WITH_AN_AGE = re.compile(
    r"\b(account|acct|acc|credit|file|loan|trade|tradeline|line|oldest|newest|youngest|history"
    r"|bureau|card|debt|car|vehicle|auto|asset|property|building|house|home|business|company"
    r"|firm|phone|email|address|relationship|mob)s?\b"
)
# A name in one case may join these to the word that matters: RACECD, applicantsex.
_GLUED = re.compile(r"\b(applicant|app|borrower|customer|cust|client)|(cd|code|group|grp|flag)\b")
_UMLAUTS_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def words_of(name: str) -> list[str]:
    """Return a name's words in lower case, without accents or digits."""
    letters = unicodedata.normalize("NFKD", name)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _WORD.findall(_CAMEL_HUMP.sub(" ", plain).casefold())


def _pattern(phrase: str) -> str:
    # Chinese, Japanese and Korean names are written without spaces between their words.
    unspaced = unicodedata.east_asian_width(phrase[0]) == "W"
    words = " ".join(words_of(phrase))
    return words if unspaced else rf"\b{words}\b"


def any_of(phrases: str) -> re.Pattern[str]:
    """Compile a pattern that finds any of the comma-separated phrases in a name's joined words."""
    spellings = f"{phrases}, {phrases.translate(_UMLAUTS_SPELLED_OUT)}".split(", ")
    return re.compile("|".join(map(_pattern, dict.fromkeys(spellings))))


_PRICE = re.compile(
    r"^((loan|offered|borrower) )?(apr|rate|interest)( pct| percent)?$"
    r"|\b(int|interest|note|lending|contract) ?rate\b"
)
_WHAT_IS_LENT = re.compile("((loan|credit|approved|max) )?(amount|limit|principal)")
_MONTHS = re.compile("((loan|max) )?((term|tenor|duration)( months)?|months)")
_PATTERNS = {basis: any_of(phrases) for basis, phrases in _PHRASES.items()}
# Lenders who may not ask for race or sex estimate them, and name the result `prob_black` or
# `api_pct`. These words mean a group only beside a measure, and only if they describe nothing else:
# `pct_white_goods` is about refrigerators.
_GROUP = (
    "black|blk|white|wht|asian|api|hisp|hispanic|african|afam|native|indian|aian"
    "|american indian|native american|pacific|pacific islander|islander|hawaiian|indigenous|arab"
    "|mena|roma|female|fem|male|woman|women|men|muslim|jewish|christian|catholic|hindu|sikh"
    "|buddhist|gay|lesbian|lgbt|lgbtq|disabled|elderly|foreign born|blacks|whites|asians|hispanics"
    "|latinos|females|males|muslims|afr am|nat am|amerind|amind"
)
_MEASURE = (
    "p|pr|prb|prob|probs|proba|probability|pct|perc|percent|percentage|share|prop|proportion|frac"
    "|fraction|likelihood|chance|odds|proxy|pred|predicted|imputed|inferred|est|estimated"
    "|posterior|prior|bisg|bifsg|surname|geo|census|tract|pop|population|nh|likely|ratio|wru"
)
_QUALIFIER = (
    "is|of|being|non|not|or|and|alone|only|applicant|co|borrower|customer|name|first|last|zip"
    "|zcta|county|block|bg|group|area|neighborhood|neighbourhood|residents|adults|score|flag|band"
    "|decile|max|mean|avg|final|v|nonhisp|pi"
)
_BETWEEN = rf"(?: (?:{_QUALIFIER}|{_GROUP})){{0,4}} ?"
_MEMBERSHIP = re.compile(
    rf"\b(?:{_GROUP}){_BETWEEN}(?:{_MEASURE})\b"
    rf"|\b(?:{_MEASURE}){_BETWEEN}(?:{_GROUP})(?: (?:{_QUALIFIER}|{_MEASURE}))*$"
)
_GROUP_WORD = re.compile(rf"\b(?:{_GROUP}|whi|bla|his|asi)\b")
_THE_REST = re.compile(r"\b(other|oth|multi|mult|multiple|mixed|two or more|prace)\b")
_REFERENCE = any_of(
    "id, number, no, nr, num, nbr, ref, reference, key, serial, iban, ssn, nummer, numero, nro, "
    "numer, nomor, номер, 编号, 号码, 番号, 번호"
)
_GLUED_REFERENCE = re.compile(
    r".*nummer|(acct?|account|app|application|agreement|contract|loan|cust|customer|client|member"
    r"|konto|vertrag|contrato|contrat|dossier)(id|no|nr|num|nbr|number|ref)"
)
_COUNT = re.compile(r"\b(number|no|nr|num|nbr|numero) (of|de|di)\b")
_CODE = any_of(
    "code, cd, id, codigo, codice, kod, kode, код, 代码, コード, 코드, naics, sic, nace, isic, "
    "mcc, cnae, zip, zipcode, postcode, plz, cep, fips, type"
)
_CODE_OF = any_of("code, cod, cd, codigo, codice, kod, kode, код")
_SURELY_CODE = any_of("code, cd, type")
# These count only as the whole name: `region_rating` is an amount.
_CLASSIFICATION = any_of(
    "industry, sector, branch, branche, filiale, agence, sucursal, occupation, region, state, "
    "county, district, postal, dealer, merchant, product, channel, category, purpose"
)
# `years_at_zip` and `loans_per_branch` measure something about the code.
_MEASURED_AT = any_of("at, in, per, by, since, same")
_AMOUNT = any_of(
    "amount, amt, income, inc, salary, wage, revenue, sales, turnover, balance, bal, limit, price, "
    "value, cost, debt, assets, payment, instalment, installment, principal, exposure, total, "
    "rent, fee, annuity, mortgage, savings, deposit, cash, profit, liabilities, worth, count, "
    "score, days, months, einkommen, betrag, saldo, ingreso, ingresos, monto, importe, "
    "renda, valor, revenu, montant, solde, reddito, importo, gaji, доход, сумма, 收入, 金额, 余额"
)


def protected_basis(name: str) -> str | None:
    """Return the protected characteristic that the name reveals, such as "age", or None."""
    words = " ".join(words_of(name))
    for basis, pattern in _PATTERNS.items():
        if basis == "age" and _THING_WITH_AN_AGE.search(words):
            continue
        if pattern.search(words) or pattern.search(_GLUED.sub("", words)):
            return basis
    return "membership of a protected group" if _MEMBERSHIP.search(words) else None


def split_off_group(name: str) -> tuple[str, bool] | None:
    """Return the rest of a name such as `s_black` or `s_other`, and whether it names a group."""
    words = " ".join(words_of(name))
    stem = _THE_REST.sub("", _GROUP_WORD.sub("", words))
    return None if stem == words else (" ".join(stem.split()), bool(_GROUP_WORD.search(words)))


def names_an_identifier(name: str, *, anywhere: bool) -> bool:
    """Say whether the name starts or ends with a word such as "id", or has one `anywhere`."""
    words = words_of(name)
    return not {"id", "uid", "uuid", "guid"}.isdisjoint(
        words if anywhere else words[:1] + words[-1:]
    )


def names_a_price(name: str) -> bool:
    """Match `apr`, `int_rate` and `InterestRate`, but not `instalment_rate` or `balance_apr`."""
    return bool(_PRICE.search(" ".join(words_of(name))))


def names_what_is_lent(name: str) -> bool:
    """Match `amount` and `CreditLimit`, but not `fee_amount`."""
    return bool(_WHAT_IS_LENT.fullmatch(" ".join(words_of(name))))


def names_a_loans_part(name: str) -> bool:
    """Match a loan's amount, its rate and its months."""
    names_months = _MONTHS.fullmatch(" ".join(words_of(name)))
    return bool(names_months) or names_a_price(name) or names_what_is_lent(name)


def names_a_reference(name: str) -> bool:
    """Match `account_number` and `num_contrato`, but also `num_loans`: the values must decide."""
    words = " ".join(words_of(name))
    return ends_as_a_reference(name) or bool(_REFERENCE.search(words) and not _COUNT.search(words))


def ends_as_a_reference(name: str) -> bool:
    """Match `payment_ref`, `APPNO` and `Kontonummer`, but seldom the name of a count."""
    last = "".join(words_of(name)[-1:])
    return bool(_REFERENCE.search(last) or _GLUED_REFERENCE.fullmatch(last))


def names_a_code(name: str) -> bool:
    """Match `naics`, `income_type`, `branch_no` and `code_postal`, but not `zip_population`."""
    words = words_of(name)
    whole = " ".join(words)
    if not words or _MEASURED_AT.search(" ".join(words[1:-1])) or _COUNT.search(whole):
        return False
    if names_an_amount(name):
        return bool(_SURELY_CODE.fullmatch(words[-1]))
    subject = words[:-1] if len(words) > 1 and _REFERENCE.fullmatch(words[-1]) else words
    classifies = all(map(_CLASSIFICATION.fullmatch, subject))
    return classifies or bool(_CODE.search(words[-1]) or _CODE_OF.match(whole))


def names_an_amount(name: str) -> bool:
    return bool(_AMOUNT.search(" ".join(words_of(name))))
