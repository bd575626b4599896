"""National identity, tax, health and vehicle numbers. Presidio or python-stdnum validates them."""

import re
from collections.abc import Callable
from functools import partial

from trtguard.runtime.patterns import NUMBER_LEFT, NUMBER_RIGHT
from trtguard.scan.detectors.text import checks, vocabulary
from trtguard.scan.detectors.text.rule import CODE, CODE_CELL, BareNumber, Match, TextRule

_PLATE = r"(?=[A-ZÄÖÜ -]{0,8}\d)[A-ZÄÖÜ0-9]{1,10}(?:[ -][A-Z0-9]{1,5}){0,3}(?![A-Za-z0-9])"
_PLATE_LABELS = (
    "(?:licen[cs]e|number) plate|vehicle registration|kennzeichen|immatriculation|kenteken|targa"
    "|numer rejestracyjny"
)


def _rule(
    name: str,
    summary: str,
    labels: str,
    validator: str | Callable[[str], bool] | None = None,
    *,
    alone: str | None = None,
    number: BareNumber | None = None,
    value: str = CODE,
    default: bool = True,
) -> TextRule:
    """A number that is found after its label and under it as a header.

    `validator` is a function, or the class name of a predefined Presidio recogniser: by default
    EsNifRecognizer for ES_NIF. `alone` is a spelling so distinct that it needs no label.
    """
    validator = validator or name.title().replace("_", "") + "Recognizer"
    valid = partial(checks.presidio_accepts, validator) if isinstance(validator, str) else validator

    def starts_valid(match: Match) -> bool:
        # The last groups may be the words or numbers that follow it.
        groups = match["value"].upper().split(" ")
        return any(valid(" ".join(groups[:count])) for count in range(len(groups), 0, -1))

    rule = TextRule(name, summary, default=default, number=number)
    rule.add_labelled(labels, value, confidence=0.9, check=starts_valid)
    if alone:
        rule.add_pattern(
            f"{NUMBER_LEFT}(?i:{alone}){NUMBER_RIGHT}",
            hint=f"(?i:{alone})",
            check=lambda match: not checks.is_lookalike(match) and valid(match[0].upper()),
            unless_under=r"\b(?:sku|part|serial|order|invoice|product|batch|lot|hash)\b",
        )
    rule.add_header(labels, CODE_CELL if value == CODE else f"(?i)^{value}$")
    return rule


def _is_ssn(value: str) -> bool:
    # Presidio and stdnum refuse samples such as 123-45-6789, which people test a gate with.
    return bool(re.fullmatch(r"(?!000|666|9)\d{3}([ .-]?)(?!00)\d\d\1(?!0000)\d{4}", value))


def _is_nir(value: str) -> bool:
    corsica_as_digits = value.upper().replace("2A", "19").replace("2B", "18")
    return checks.stdnum_accepts("fr.nir", checks.digits_of(corsica_as_digits))


def _is_bsn(value: str) -> bool:
    digits = checks.digits_of(value)
    return len(digits.lstrip("0")) >= 8 and checks.stdnum_accepts("nl.bsn", digits)


def _is_belgian(value: str) -> bool:
    # Foreigners have BIS numbers, which `be.ssn` covers too.
    return checks.stdnum_accepts("be.ssn", checks.digits_of(value))


# These check whole columns of ids. Presidio has them too, but a clean table must not import it.
_GERMAN_COLUMN = BareNumber(r"[1-9]\d{10}", partial(checks.stdnum_accepts, "iso7064.mod_11_10"))
_NHS_COLUMN = BareNumber(r"[4-7]\d{9}", partial(checks.stdnum_accepts, "gb.nhs"))
_PESEL_COLUMN = BareNumber(
    r"\d\d(?:[02468][1-9]|[13579][012])(?:0[1-9]|[12]\d|3[01])\d{5}",
    lambda digits: checks.stdnum_module("pl.pesel").calc_check_digit(digits[:-1]) == digits[-1],
)
_SWEDISH_COLUMN = BareNumber(
    r"(?:\d\d){1,2}(?:0[1-9]|1[0-2])(?:[06][1-9]|[1278]\d|[39][01])\d{4}",
    lambda digits: checks.stdnum_accepts("luhn", digits[-10:]),
)

_off = partial(_rule, default=False)

# fmt: off
_EUROPEAN_UNION = (
    _rule("BE_NATIONAL_NUMBER", "a Belgian national register number",
          "rijksregister(?:nummer)?|registre national|niss|insz", _is_belgian,
          alone=r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", number=BareNumber(r"\d{11}", _is_belgian)),
    _rule("DE_TAX_ID", "a German tax identification number",
          "steuer id(?:nr)?|(?:steuer)?identifikationsnummer|idnr|german tax id",
          number=_GERMAN_COLUMN),
    _rule("DE_TAX_NUMBER", "a German tax number", "steuer (?:nummer|nr)"),
    _rule("DE_PASSPORT", "a German passport number",
          "reisepass(?:nummer)?|passnummer|german passport"),
    _rule("DE_ID_CARD", "a German identity card number", "(?:personal)?ausweis(?:nummer)?"),
    _rule("DE_SOCIAL_SECURITY", "a German pension insurance number",
          "(?:renten|sozial)versicherungsnummer|rvnr|svnr|sv nummer",
          alone=r"\d\d ?\d{6} ?[A-Z] ?\d{3}"),
    _rule("DE_HEALTH_INSURANCE", "a German health insurance number",
          "(?:kranken)?versichertennummer|krankenversicherungsnummer|kvnr"),
    _rule("DE_FUEHRERSCHEIN", "a German driving licence number", "f(?:ü|ue)hrerschein(?:nummer)?"),
    _rule("DE_LANR", "a German doctor's number", "lanr|arztnummer"),
    _rule("DE_KFZ", "a German number plate", "kennzeichen|nummernschild", value=_PLATE),
    _rule("ES_NIF", "a Spanish identity number", "dni|nif", alone=r"\d{8}-?[A-Z]"),
    _rule("ES_NIE", "a Spanish foreigner's identity number", "nie", alone=r"[XYZ]-?\d{7}-?[A-Z]"),
    _rule("ES_PASSPORT", "a Spanish passport number", "pasaporte"),
    _rule("FI_PERSONAL_IDENTITY_CODE", "a Finnish personal identity code", "hetu|henkilötunnus",
          alone=r"[0-3]\d[01]\d{3}[-+A]\d{3}[0-9A-Y]"),
    _rule("FR_NIR", "a French social security number", "nir|sécurité sociale|insee", _is_nir,
          alone=r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
          number=BareNumber(r"[12]\d\d(?:0[1-9]|1[0-2])\d{10}", _is_nir, alone=True)),
    _rule("IT_FISCAL_CODE", "an Italian fiscal code", "codice fiscale",
          alone=r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]"),
    _rule("IT_DRIVER_LICENSE", "an Italian driving licence number", "patente(?: di guida)?"),
    _rule("IT_IDENTITY_CARD", "an Italian identity card number", "carta d(?:i|')? identit(?:à|a)"),
    _rule("IT_PASSPORT", "an Italian passport number", "passaporto"),
    _rule("IT_VAT_CODE", "an Italian VAT number", "partita iva|p iva"),
    _rule("NL_BSN", "a Dutch citizen service number", "bsn|burgerservicenummer", _is_bsn,
          number=BareNumber(r"\d{9}", _is_bsn)),
    _rule("PL_PESEL", "a Polish PESEL number", "pesel", number=_PESEL_COLUMN),
    _rule("SE_PERSONNUMMER", "a Swedish personal identity number", "personnummer|personnr",
          alone=r"\d\d[01]\d[0-3]\d[-+]\d{4}", number=_SWEDISH_COLUMN),
)

_ELSEWHERE = (
    _rule("UK_NHS", "an NHS number", "nhs", "NhsRecognizer", number=_NHS_COLUMN),
    _rule("UK_NINO", "a UK National Insurance number", "national insurance|nino|ni (?:number|no)",
          alone=r"[A-Z]{2} \d\d \d\d \d\d [A-D]"),
    _rule("UK_PASSPORT", "a UK passport number", "(?:uk|british) passport"),
    _rule("UK_DRIVING_LICENCE", "a UK driving licence number", "driving licence|dvla",
          alone=r"[A-Z][A-Z9]{4}\d{6}[A-Z][A-Z9]\d[A-Z]{2}"),
    _rule("US_SSN", "a US Social Security number", "ssn|social security", _is_ssn,
          alone=r"[0-8]\d\d-\d\d-\d{4}"),
    _rule("US_ITIN", "a US taxpayer identification number", "itin", alone=r"9\d\d-\d\d-\d{4}"),
    _rule("US_PASSPORT", "a US passport number", "us passport"),
    _rule("US_DRIVER_LICENSE", "a US driver's licence number", "driver(?:'| )s? license",
          "UsLicenseRecognizer"),
    _rule("US_MBI", "a US Medicare beneficiary identifier", "mbi|medicare"),
    _rule("US_NPI", "a US health care provider's number", "npi"),
    _rule("US_BANK_NUMBER", "a US bank account number", "(?:checking|savings) account",
          "UsBankRecognizer"),
    _rule("MEDICAL_LICENSE", "a US prescriber's DEA number", "dea"),
    _rule("AU_TFN", "an Australian tax file number", "tfn|tax file"),
    _rule("AU_MEDICARE", "an Australian Medicare number", "medicare card"),
    _rule("CA_SIN", "a Canadian social insurance number", "social insurance|sin (?:number|no)"),
    _rule("IN_AADHAAR", "an Indian Aadhaar number", "aadhaa?r"),
    _rule("IN_PAN", "an Indian permanent account number", "permanent account|pan card"),
    _rule("IN_PASSPORT", "an Indian passport number", "indian passport"),
    _rule("IN_VOTER", "an Indian voter's number", "voter id"),
    _rule("KR_RRN", "a Korean resident registration number", "rrn|주민등록번호|주민번호"),
    _rule("KR_FRN", "a Korean foreigner registration number", "외국인등록번호"),
    _rule("KR_DRIVER_LICENSE", "a Korean driving licence number", "운전면허(?:번호)?"),
    _rule("KR_PASSPORT", "a Korean passport number", "여권(?:번호)?"),
    _rule("NG_NIN", "a Nigerian national identification number", "nin"),
    _rule("PH_UMID", "a Philippine multi-purpose ID number", "umid"),
    _rule("PH_TIN", "a Philippine taxpayer's number", "bir tin"),
    _rule("PH_PASSPORT", "a Philippine passport number", "philippine passport"),
    _rule("SG_NRIC_FIN", "a Singaporean identity number", "nric", "SgFinRecognizer"),
    _rule("TH_TNIN", "a Thai national ID number",
          "tnin|thai (?:national )?id|เลขประจําตัวประชาชน|เลขบัตรประชาชน"),
    _rule("TR_NATIONAL_ID", "a Turkish identity number", "tckn|kimlik"),
    _rule("ZA_ID_NUMBER", "a South African identity number", "(?:south african|r?sa) id"),
)

# These name a company or an area, and a person only where the company is one.
_OFF_BY_DEFAULT = (
    _off("ABA_ROUTING_NUMBER", "a US bank's routing number", "aba|routing", "AbaRoutingRecognizer"),
    _off("AU_ABN", "an Australian business number", "abn"),
    _off("AU_ACN", "an Australian company number", "acn"),
    _off("DE_BSNR", "a German medical practice's number", "bsnr"),
    _off("DE_VAT_ID", "a German VAT number", "ust id(?:nr)?"),
    _off("DE_HANDELSREGISTER", "a German commercial register number", "handelsregister(?:nummer)?"),
    _off("DE_PLZ", "a German postcode", "plz|postleitzahl"),
    _off("IN_GSTIN", "an Indian GST number", "gstin"),
    _off("KR_BRN", "a Korean business number", "brn|사업자등록번호"),
    _off("SE_ORGANISATIONSNUMMER", "a Swedish organisation number", "organisationsnummer|org nr"),
    _off("SG_UEN", "a Singaporean entity number", "uen"),
    _off("UK_POSTCODE", "a UK postcode", "post code", value=_PLATE),
    _off("CA_POSTAL_CODE", "a Canadian postal code", "postal code", value=_PLATE),
)
# fmt: on

ID_NUMBER = TextRule(
    "ID_NUMBER", "a passport, licence, tax or identity number of any country, after its label"
)
ID_NUMBER.add_labelled(
    vocabulary.DOCUMENT_LABELS,
    rf"(?!(?:19|20)\d\d\b(?![ -]\d)){CODE}",
    confidence=0.7,
    check=checks.is_labelled_code,
)
# Polish and Romanian documents have a series and a number.
ID_NUMBER.add_labelled("seria", r"[A-Z]{2,3},? (?:nr\.?|numer) ?\d{6,7}(?!\d)", confidence=0.7)
ID_NUMBER.add_header(vocabulary.DOCUMENT_LABELS, CODE_CELL, confidence=0.7)

LICENSE_PLATE = TextRule("LICENSE_PLATE", "a number plate after its label, or in a photo")
LICENSE_PLATE.add_labelled(
    _PLATE_LABELS, rf"(?=[\d -]{{0,5}}[A-Z])(?=[\w -]{{5}}){_PLATE}", confidence=0.7
)
LICENSE_PLATE.add_header(_PLATE_LABELS, rf"(?i)^(?=.{{5}}){_PLATE}$", confidence=0.7)

RULES = (*_EUROPEAN_UNION, *_ELSEWHERE, *_OFF_BY_DEFAULT, ID_NUMBER, LICENSE_PLATE)
