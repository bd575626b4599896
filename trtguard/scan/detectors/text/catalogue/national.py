"""National identity, tax, health and vehicle numbers. Presidio or python-stdnum validates them."""

import re
from collections.abc import Callable
from functools import partial

from trtguard.runtime.patterns import NUMBER_LEFT, NUMBER_RIGHT
from trtguard.scan.detectors.text.rule import (
    CODE,
    CODE_CELL,
    BareNumber,
    HeaderField,
    Hint,
    Shape,
    TextRule,
    digits_of,
    labelled,
    presidio_accepts,
    stdnum_accepts,
    stdnum_module,
)

_PLATE = r"(?=[A-ZÄÖÜ -]{0,8}\d)[A-ZÄÖÜ0-9]{1,10}(?:[ -][A-Z0-9]{1,5}){0,3}(?![A-Za-z0-9])"
_PLATE_LABELS = "(?:licen[cs]e|number) plate|vehicle registration|kennzeichen|immatriculation"


def _rule(
    name: str,
    summary: str,
    validator: str | Callable[[str], bool],
    labels: str,
    *,
    alone: str | None = None,
    number: BareNumber | None = None,
    value: str = CODE,
    default: bool = True,
) -> TextRule:
    """A number that is found after its label and under it as a header.

    `alone` is a spelling so distinct that it needs no label. `validator` is the class name of a
    predefined Presidio recogniser, or a function.
    """
    valid = partial(presidio_accepts, validator) if isinstance(validator, str) else validator

    def starts_valid(code: str) -> bool:
        # The last groups may be the words or numbers that follow it.
        groups = code.split(" ")
        return any(valid(" ".join(groups[:count])) for count in range(len(groups), 0, -1))

    shapes = [labelled(labels, value, confidence=0.9, check=lambda m: starts_valid(m["value"]))]
    if alone:
        shapes.append(
            Shape(
                f"{NUMBER_LEFT}(?:{alone}){NUMBER_RIGHT}",
                Hint(alone),
                check=lambda match: valid(match[0]),
                unless_under=r"\b(?:sku|part|serial|order|invoice|product|batch|lot|hash)\b",
            )
        )
    field = HeaderField(labels, CODE_CELL if value == CODE else f"^{value}$")
    return TextRule(name, summary, tuple(shapes), (field,), number, default=default)


def _is_ssn(value: str) -> bool:
    # Presidio and stdnum refuse samples such as 123-45-6789, which people test a gate with.
    return bool(re.fullmatch(r"(?!000|666|9)\d{3}([ .-]?)(?!00)\d\d\1(?!0000)\d{4}", value))


def _is_nir(value: str) -> bool:
    return stdnum_accepts(
        "fr.nir", digits_of(value.upper().replace("2A", "19").replace("2B", "18"))
    )


def _is_bsn(value: str) -> bool:
    digits = digits_of(value)
    return len(digits.lstrip("0")) >= 8 and stdnum_accepts("nl.bsn", digits)


def _is_belgian(value: str) -> bool:
    # Foreigners have BIS numbers, which `be.ssn` covers too.
    return stdnum_accepts("be.ssn", digits_of(value))


# These check whole columns of ids. Presidio has them too, but a clean table must not import it.
_GERMAN_COLUMN = BareNumber(r"[1-9]\d{10}", partial(stdnum_accepts, "iso7064.mod_11_10"))
_NHS_COLUMN = BareNumber(r"[4-7]\d{9}", partial(stdnum_accepts, "gb.nhs"))
_PESEL_COLUMN = BareNumber(
    r"\d\d(?:[02468][1-9]|[13579][012])(?:0[1-9]|[12]\d|3[01])\d{5}",
    lambda digits: stdnum_module("pl.pesel").calc_check_digit(digits[:-1]) == digits[-1],
)
_SWEDISH_COLUMN = BareNumber(
    r"(?:\d\d){1,2}(?:0[1-9]|1[0-2])(?:[06][1-9]|[1278]\d|[39][01])\d{4}",
    lambda digits: stdnum_accepts("luhn", digits[-10:]),
)

_off = partial(_rule, default=False)

# fmt: off
_EUROPEAN_UNION = (
    _rule("BE_NATIONAL_NUMBER", "a Belgian national register number", _is_belgian,
          "rijksregister(?:nummer)?|registre national|niss|insz",
          alone=r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", number=BareNumber(r"\d{11}", _is_belgian)),
    _rule("DE_TAX_ID", "a German tax identification number", "DeTaxIdRecognizer",
          "steuer id(?:nr)?|(?:steuer)?identifikationsnummer|idnr|german tax id",
          number=_GERMAN_COLUMN),
    _rule("DE_TAX_NUMBER", "a German tax number", "DeTaxNumberRecognizer",
          "steuer (?:nummer|nr)"),
    _rule("DE_PASSPORT", "a German passport number", "DePassportRecognizer",
          "reisepass(?:nummer)?|passnummer|german passport"),
    _rule("DE_ID_CARD", "a German identity card number", "DeIdCardRecognizer",
          "(?:personal)?ausweis(?:nummer)?"),
    _rule("DE_SOCIAL_SECURITY", "a German pension insurance number",
          "DeSocialSecurityRecognizer",
          "(?:renten|sozial)versicherungsnummer|rvnr|svnr|sv nummer",
          alone=r"\d\d ?\d{6} ?[A-Z] ?\d{3}"),
    _rule("DE_HEALTH_INSURANCE", "a German health insurance number",
          "DeHealthInsuranceRecognizer",
          "(?:kranken)?versichertennummer|krankenversicherungsnummer|kvnr"),
    _rule("DE_FUEHRERSCHEIN", "a German driving licence number",
          "DeFuehrerscheinRecognizer", "f(?:ü|ue)hrerschein(?:nummer)?"),
    _rule("DE_LANR", "a German doctor's number", "DeLanrRecognizer", "lanr|arztnummer"),
    _rule("DE_KFZ", "a German number plate", "DeKfzRecognizer",
          "kennzeichen|nummernschild", value=_PLATE),
    _rule("ES_NIF", "a Spanish identity number", "EsNifRecognizer", "dni|nif",
          alone=r"\d{8}-?[A-Z]"),
    _rule("ES_NIE", "a Spanish foreigner's identity number", "EsNieRecognizer", "nie",
          alone=r"[XYZ]-?\d{7}-?[A-Z]"),
    _rule("ES_PASSPORT", "a Spanish passport number", "EsPassportRecognizer", "pasaporte"),
    _rule("FI_PERSONAL_IDENTITY_CODE", "a Finnish personal identity code",
          "FiPersonalIdentityCodeRecognizer", "hetu|henkilötunnus",
          alone=r"[0-3]\d[01]\d{3}[-+A]\d{3}[0-9A-Y]"),
    _rule("FR_NIR", "a French social security number", _is_nir, "nir|sécurité sociale|insee",
          alone=r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
          number=BareNumber(r"[12]\d\d(?:0[1-9]|1[0-2])\d{10}", _is_nir, alone=True)),
    _rule("IT_FISCAL_CODE", "an Italian fiscal code", "ItFiscalCodeRecognizer",
          "codice fiscale", alone=r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]"),
    _rule("IT_DRIVER_LICENSE", "an Italian driving licence number",
          "ItDriverLicenseRecognizer", "patente(?: di guida)?"),
    _rule("IT_IDENTITY_CARD", "an Italian identity card number", "ItIdentityCardRecognizer",
          "carta d(?:i|')? identit(?:à|a)"),
    _rule("IT_PASSPORT", "an Italian passport number", "ItPassportRecognizer", "passaporto"),
    _rule("IT_VAT_CODE", "an Italian VAT number", "ItVatCodeRecognizer", "partita iva|p iva"),
    _rule("NL_BSN", "a Dutch citizen service number", _is_bsn, "bsn|burgerservicenummer",
          number=BareNumber(r"\d{9}", _is_bsn)),
    _rule("PL_PESEL", "a Polish PESEL number", "PlPeselRecognizer", "pesel",
          number=_PESEL_COLUMN),
    _rule("SE_PERSONNUMMER", "a Swedish personal identity number",
          "SePersonnummerRecognizer", "personnummer|personnr",
          alone=r"\d\d[01]\d[0-3]\d[-+]\d{4}", number=_SWEDISH_COLUMN),
)

_ELSEWHERE = (
    _rule("UK_NHS", "an NHS number", "NhsRecognizer", "nhs", number=_NHS_COLUMN),
    _rule("UK_NINO", "a UK National Insurance number", "UkNinoRecognizer",
          "national insurance|nino|ni (?:number|no)", alone=r"[A-Z]{2} \d\d \d\d \d\d [A-D]"),
    _rule("UK_PASSPORT", "a UK passport number", "UkPassportRecognizer",
          "(?:uk|british) passport"),
    _rule("UK_DRIVING_LICENCE", "a UK driving licence number", "UkDrivingLicenceRecognizer",
          "driving licence|dvla", alone=r"[A-Z][A-Z9]{4}\d{6}[A-Z][A-Z9]\d[A-Z]{2}"),
    _rule("US_SSN", "a US Social Security number", _is_ssn, "ssn|social security",
          alone=r"[0-8]\d\d-\d\d-\d{4}"),
    _rule("US_ITIN", "a US taxpayer identification number", "UsItinRecognizer", "itin",
          alone=r"9\d\d-\d\d-\d{4}"),
    _rule("US_PASSPORT", "a US passport number", "UsPassportRecognizer", "us passport"),
    _rule("US_DRIVER_LICENSE", "a US driver's licence number", "UsLicenseRecognizer",
          "driver(?:'| )s? license"),
    _rule("US_MBI", "a US Medicare beneficiary identifier", "UsMbiRecognizer", "mbi|medicare"),
    _rule("US_NPI", "a US health care provider's number", "UsNpiRecognizer", "npi"),
    _rule("US_BANK_NUMBER", "a US bank account number", "UsBankRecognizer",
          "(?:checking|savings) account"),
    _rule("MEDICAL_LICENSE", "a US prescriber's DEA number", "MedicalLicenseRecognizer", "dea"),
    _rule("AU_TFN", "an Australian tax file number", "AuTfnRecognizer", "tfn|tax file"),
    _rule("AU_MEDICARE", "an Australian Medicare number", "AuMedicareRecognizer",
          "medicare card"),
    _rule("CA_SIN", "a Canadian social insurance number", "CaSinRecognizer",
          "social insurance|sin (?:number|no)"),
    _rule("IN_AADHAAR", "an Indian Aadhaar number", "InAadhaarRecognizer", "aadhaa?r"),
    _rule("IN_PAN", "an Indian permanent account number", "InPanRecognizer",
          "permanent account|pan card"),
    _rule("IN_PASSPORT", "an Indian passport number", "InPassportRecognizer",
          "indian passport"),
    _rule("IN_VOTER", "an Indian voter's number", "InVoterRecognizer", "voter id"),
    _rule("KR_RRN", "a Korean resident registration number", "KrRrnRecognizer",
          "rrn|주민등록번호|주민번호"),
    _rule("KR_FRN", "a Korean foreigner registration number", "KrFrnRecognizer",
          "외국인등록번호"),
    _rule("KR_DRIVER_LICENSE", "a Korean driving licence number", "KrDriverLicenseRecognizer",
          "운전면허(?:번호)?"),
    _rule("KR_PASSPORT", "a Korean passport number", "KrPassportRecognizer", "여권(?:번호)?"),
    _rule("NG_NIN", "a Nigerian national identification number", "NgNinRecognizer", "nin"),
    _rule("PH_UMID", "a Philippine multi-purpose ID number", "PhUmidRecognizer",
          "umid"),
    _rule("PH_TIN", "a Philippine taxpayer's number", "PhTinRecognizer", "bir tin"),
    _rule("PH_PASSPORT", "a Philippine passport number", "PhPassportRecognizer",
          "philippine passport"),
    _rule("SG_NRIC_FIN", "a Singaporean identity number", "SgFinRecognizer", "nric"),
    _rule("TH_TNIN", "a Thai national ID number", "ThTninRecognizer",
          "tnin|thai (?:national )?id|เลขประจําตัวประชาชน|เลขบัตรประชาชน"),
    _rule("TR_NATIONAL_ID", "a Turkish identity number", "TrNationalIdRecognizer",
          "tckn|kimlik"),
    _rule("ZA_ID_NUMBER", "a South African identity number", "ZaIdNumberRecognizer",
          "(?:south african|r?sa) id"),
)

# These name a company or an area, and a person only where the company is one.
_OFF_BY_DEFAULT = (
    _off("ABA_ROUTING_NUMBER", "a US bank's routing number", "AbaRoutingRecognizer",
         "aba|routing"),
    _off("AU_ABN", "an Australian business number", "AuAbnRecognizer", "abn"),
    _off("AU_ACN", "an Australian company number", "AuAcnRecognizer", "acn"),
    _off("DE_BSNR", "a German medical practice's number", "DeBsnrRecognizer", "bsnr"),
    _off("DE_VAT_ID", "a German VAT number", "DeVatIdRecognizer", "ust id(?:nr)?"),
    _off("DE_HANDELSREGISTER", "a German commercial register number",
         "DeHandelsregisterRecognizer", "handelsregister(?:nummer)?"),
    _off("DE_PLZ", "a German postcode", "DePlzRecognizer", "plz|postleitzahl"),
    _off("IN_GSTIN", "an Indian GST number", "InGstinRecognizer", "gstin"),
    _off("KR_BRN", "a Korean business number", "KrBrnRecognizer", "brn|사업자등록번호"),
    _off("SE_ORGANISATIONSNUMMER", "a Swedish organisation number",
         "SeOrganisationsnummerRecognizer", "organisationsnummer|org nr"),
    _off("SG_UEN", "a Singaporean entity number", "SgUenRecognizer", "uen"),
    _off("UK_POSTCODE", "a UK postcode", "UkPostcodeRecognizer", "post code", value=_PLATE),
    _off("CA_POSTAL_CODE", "a Canadian postal code", "CaPostalCodeRecognizer", "postal code",
         value=_PLATE),
)
# fmt: on

_ID_LABELS = (
    "passport|driv(?:er(?:'| )s?|ing) licen[cs]e|national (?:id|identity|identification)"
    "|(?:id|identity) card|(?:identity|personal identification) (?:number|no)|tax (?:payer )?id"
    "|residence permit|护照|驾驶证|驾照|证件号|社保卡?|医保卡?|军官证|通行证"
)

ID_NUMBER = TextRule(
    "ID_NUMBER",
    "a passport, licence, tax or identity number of any country, after its label",
    shapes=(labelled(_ID_LABELS, rf"(?!(?:19|20)\d\d\b(?![ -]\d)){CODE}", confidence=0.7),),
    fields=(HeaderField(_ID_LABELS, CODE_CELL, 0.7),),
)

LICENSE_PLATE = TextRule(
    "LICENSE_PLATE",
    "a number plate of any country, after its label",
    shapes=(
        labelled(_PLATE_LABELS, rf"(?=[\d -]{{0,5}}[A-Z])(?=[\w -]{{5}}){_PLATE}", confidence=0.7),
    ),
    fields=(HeaderField(_PLATE_LABELS, rf"^(?=.{{5}}){_PLATE}$", 0.7),),
)

RULES = (*_EUROPEAN_UNION, *_ELSEWHERE, *_OFF_BY_DEFAULT, ID_NUMBER, LICENSE_PLATE)
