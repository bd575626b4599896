"""National identity, tax, health and vehicle numbers. Presidio's recognisers validate them."""

import re
from collections.abc import Callable
from functools import partial

from trtguard.scan.detectors.text import presidio
from trtguard.scan.detectors.text.rule import (
    CODE,
    CODE_CELL,
    NUMBER_LEFT,
    NUMBER_RIGHT,
    BareNumber,
    HeaderField,
    Hint,
    Shape,
    TextRule,
    digits_of,
    labelled,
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
    column: str | None = None,
    bare: str | None = None,
    value: str = CODE,
    default: bool = True,
) -> TextRule:
    """A number that is found after its label and under it as a header.

    `alone` is a spelling so distinct that it needs no label. `column` is a run of digits with a
    checksum, which needs no label when a whole column passes. `bare` is one that never does.
    """
    valid = partial(presidio.accepts, validator) if isinstance(validator, str) else validator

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
    number = BareNumber(digits, valid, alone=bool(bare)) if (digits := bare or column) else None
    return TextRule(name, summary, tuple(shapes), (field,), number, default=default)


def _is_ssn(value: str) -> bool:
    # Presidio's check passes well-known samples such as 123-45-6789, which people test a gate with.
    return bool(re.fullmatch(r"(?!000|666|9)\d{3}([ .-]?)(?!00)\d\d\1(?!0000)\d{4}", value))


def _is_nir(value: str) -> bool:
    digits = digits_of(value.upper().replace("2A", "19").replace("2B", "18"))
    return len(digits) == 15 and 97 - int(digits[:13]) % 97 == int(digits[13:])


def _is_bsn(value: str) -> bool:
    digits = digits_of(value).zfill(9)
    weighted = zip((9, 8, 7, 6, 5, 4, 3, 2, -1), map(int, digits), strict=False)
    return len(digits) == 9 and int(digits) > 10**7 and sum(a * b for a, b in weighted) % 11 == 0


def _is_belgian(value: str) -> bool:
    digits = digits_of(value)
    # A leading 2 is assumed for those born from 2000 on.
    return len(digits) == 11 and int(digits[9:]) in {
        97 - int(century + digits[:9]) % 97 for century in ("", "2")
    }


_off = partial(_rule, default=False)

# fmt: off
_EUROPEAN_UNION = (
    _rule("BE_NATIONAL_NUMBER", "a Belgian national register number", _is_belgian,
          "rijksregister(?:nummer)?|registre national|niss|insz",
          alone=r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", column=r"\d{11}"),
    _rule("DE_TAX_ID", "a German tax identification number", "germany.DeTaxIdRecognizer",
          "steuer id(?:nr)?|(?:steuer)?identifikationsnummer|idnr|german tax id", column=r"\d{11}"),
    _rule("DE_TAX_NUMBER", "a German tax number", "germany.DeTaxNumberRecognizer",
          "steuer (?:nummer|nr)"),
    _rule("DE_PASSPORT", "a German passport number", "germany.DePassportRecognizer",
          "reisepass(?:nummer)?|passnummer|german passport"),
    _rule("DE_ID_CARD", "a German identity card number", "germany.DeIdCardRecognizer",
          "(?:personal)?ausweis(?:nummer)?"),
    _rule("DE_SOCIAL_SECURITY", "a German pension insurance number",
          "germany.DeSocialSecurityRecognizer",
          "(?:renten|sozial)versicherungsnummer|rvnr|svnr|sv nummer",
          alone=r"\d\d ?\d{6} ?[A-Z] ?\d{3}"),
    _rule("DE_HEALTH_INSURANCE", "a German health insurance number",
          "germany.DeHealthInsuranceRecognizer",
          "(?:kranken)?versichertennummer|krankenversicherungsnummer|kvnr"),
    _rule("DE_FUEHRERSCHEIN", "a German driving licence number",
          "germany.DeFuehrerscheinRecognizer", "f(?:ü|ue)hrerschein(?:nummer)?"),
    _rule("DE_LANR", "a German doctor's number", "germany.DeLanrRecognizer", "lanr|arztnummer"),
    _rule("DE_KFZ", "a German number plate", "germany.DeKfzRecognizer",
          "kennzeichen|nummernschild", value=_PLATE),
    _rule("ES_NIF", "a Spanish identity number", "spain.EsNifRecognizer", "dni|nif",
          alone=r"\d{8}-?[A-Z]"),
    _rule("ES_NIE", "a Spanish foreigner's identity number", "spain.EsNieRecognizer", "nie",
          alone=r"[XYZ]-?\d{7}-?[A-Z]"),
    _rule("ES_PASSPORT", "a Spanish passport number", "spain.EsPassportRecognizer", "pasaporte"),
    _rule("FI_PERSONAL_IDENTITY_CODE", "a Finnish personal identity code",
          "finland.FiPersonalIdentityCodeRecognizer", "hetu|henkilötunnus",
          alone=r"[0-3]\d[01]\d{3}[-+A]\d{3}[0-9A-Y]"),
    _rule("FR_NIR", "a French social security number", _is_nir, "nir|sécurité sociale|insee",
          alone=r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
          bare=r"[12]\d\d(?:0[1-9]|1[0-2])\d{10}"),
    _rule("IT_FISCAL_CODE", "an Italian fiscal code", "italy.ItFiscalCodeRecognizer",
          "codice fiscale", alone=r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]"),
    _rule("IT_DRIVER_LICENSE", "an Italian driving licence number",
          "italy.ItDriverLicenseRecognizer", "patente(?: di guida)?"),
    _rule("IT_IDENTITY_CARD", "an Italian identity card number", "italy.ItIdentityCardRecognizer",
          "carta d(?:i|')? identit(?:à|a)"),
    _rule("IT_PASSPORT", "an Italian passport number", "italy.ItPassportRecognizer", "passaporto"),
    _rule("IT_VAT_CODE", "an Italian VAT number", "italy.ItVatCodeRecognizer", "partita iva|p iva"),
    _rule("NL_BSN", "a Dutch citizen service number", _is_bsn, "bsn|burgerservicenummer",
          column=r"\d{9}"),
    _rule("PL_PESEL", "a Polish PESEL number", "poland.PlPeselRecognizer", "pesel",
          column=r"\d{11}"),
    _rule("SE_PERSONNUMMER", "a Swedish personal identity number",
          "sweden.SePersonnummerRecognizer", "personnummer|personnr",
          alone=r"\d\d[01]\d[0-3]\d[-+]\d{4}", column=r"\d{10}|\d{12}"),
)

_ELSEWHERE = (
    _rule("UK_NHS", "an NHS number", "uk.NhsRecognizer", "nhs", column=r"[4-7]\d{9}"),
    _rule("UK_NINO", "a UK National Insurance number", "uk.UkNinoRecognizer",
          "national insurance|nino|ni (?:number|no)", alone=r"[A-Z]{2} \d\d \d\d \d\d [A-D]"),
    _rule("UK_PASSPORT", "a UK passport number", "uk.UkPassportRecognizer",
          "(?:uk|british) passport"),
    _rule("UK_DRIVING_LICENCE", "a UK driving licence number", "uk.UkDrivingLicenceRecognizer",
          "driving licence|dvla", alone=r"[A-Z][A-Z9]{4}\d{6}[A-Z][A-Z9]\d[A-Z]{2}"),
    _rule("US_SSN", "a US Social Security number", _is_ssn, "ssn|social security",
          alone=r"[0-8]\d\d-\d\d-\d{4}"),
    _rule("US_ITIN", "a US taxpayer identification number", "us.UsItinRecognizer", "itin",
          alone=r"9\d\d-\d\d-\d{4}"),
    _rule("US_PASSPORT", "a US passport number", "us.UsPassportRecognizer", "us passport"),
    _rule("US_DRIVER_LICENSE", "a US driver's licence number", "us.UsLicenseRecognizer",
          "driver(?:'| )s? license"),
    _rule("US_MBI", "a US Medicare beneficiary identifier", "us.UsMbiRecognizer", "mbi|medicare"),
    _rule("US_NPI", "a US health care provider's number", "us.UsNpiRecognizer", "npi"),
    _rule("US_BANK_NUMBER", "a US bank account number", "us.UsBankRecognizer",
          "(?:checking|savings) account"),
    _rule("MEDICAL_LICENSE", "a US prescriber's DEA number", "us.MedicalLicenseRecognizer", "dea"),
    _rule("AU_TFN", "an Australian tax file number", "australia.AuTfnRecognizer", "tfn|tax file"),
    _rule("AU_MEDICARE", "an Australian Medicare number", "australia.AuMedicareRecognizer",
          "medicare card"),
    _rule("CA_SIN", "a Canadian social insurance number", "canada.CaSinRecognizer",
          "social insurance|sin (?:number|no)"),
    _rule("IN_AADHAAR", "an Indian Aadhaar number", "india.InAadhaarRecognizer", "aadhaa?r"),
    _rule("IN_PAN", "an Indian permanent account number", "india.InPanRecognizer",
          "permanent account|pan card"),
    _rule("IN_PASSPORT", "an Indian passport number", "india.InPassportRecognizer",
          "indian passport"),
    _rule("IN_VOTER", "an Indian voter's number", "india.InVoterRecognizer", "voter id"),
    _rule("KR_RRN", "a Korean resident registration number", "korea.KrRrnRecognizer",
          "rrn|주민등록번호|주민번호"),
    _rule("KR_FRN", "a Korean foreigner registration number", "korea.KrFrnRecognizer",
          "외국인등록번호"),
    _rule("KR_DRIVER_LICENSE", "a Korean driving licence number", "korea.KrDriverLicenseRecognizer",
          "운전면허(?:번호)?"),
    _rule("KR_PASSPORT", "a Korean passport number", "korea.KrPassportRecognizer", "여권(?:번호)?"),
    _rule("NG_NIN", "a Nigerian national identification number", "nigeria.NgNinRecognizer", "nin"),
    _rule("PH_UMID", "a Philippine multi-purpose ID number", "philippines.PhUmidRecognizer",
          "umid"),
    _rule("PH_TIN", "a Philippine taxpayer's number", "philippines.PhTinRecognizer", "bir tin"),
    _rule("PH_PASSPORT", "a Philippine passport number", "philippines.PhPassportRecognizer",
          "philippine passport"),
    _rule("SG_NRIC_FIN", "a Singaporean identity number", "singapore.SgFinRecognizer", "nric"),
    _rule("TH_TNIN", "a Thai national ID number", "thai.ThTninRecognizer",
          "tnin|thai (?:national )?id|เลขประจําตัวประชาชน|เลขบัตรประชาชน"),
    _rule("TR_NATIONAL_ID", "a Turkish identity number", "turkey.TrNationalIdRecognizer",
          "tckn|kimlik"),
    _rule("ZA_ID_NUMBER", "a South African identity number", "south_africa.ZaIdNumberRecognizer",
          "(?:south african|r?sa) id"),
)

# These name a company or an area, and a person only where the company is one.
_OFF_BY_DEFAULT = (
    _off("ABA_ROUTING_NUMBER", "a US bank's routing number", "us.AbaRoutingRecognizer",
         "aba|routing"),
    _off("AU_ABN", "an Australian business number", "australia.AuAbnRecognizer", "abn"),
    _off("AU_ACN", "an Australian company number", "australia.AuAcnRecognizer", "acn"),
    _off("DE_BSNR", "a German medical practice's number", "germany.DeBsnrRecognizer", "bsnr"),
    _off("DE_VAT_ID", "a German VAT number", "germany.DeVatIdRecognizer", "ust id(?:nr)?"),
    _off("DE_HANDELSREGISTER", "a German commercial register number",
         "germany.DeHandelsregisterRecognizer", "handelsregister(?:nummer)?"),
    _off("DE_PLZ", "a German postcode", "germany.DePlzRecognizer", "plz|postleitzahl"),
    _off("IN_GSTIN", "an Indian GST number", "india.InGstinRecognizer", "gstin"),
    _off("KR_BRN", "a Korean business number", "korea.KrBrnRecognizer", "brn|사업자등록번호"),
    _off("SE_ORGANISATIONSNUMMER", "a Swedish organisation number",
         "sweden.SeOrganisationsnummerRecognizer", "organisationsnummer|org nr"),
    _off("SG_UEN", "a Singaporean entity number", "singapore.SgUenRecognizer", "uen"),
    _off("UK_POSTCODE", "a UK postcode", "uk.UkPostcodeRecognizer", "post code", value=_PLATE),
    _off("CA_POSTAL_CODE", "a Canadian postal code", "canada.CaPostalCodeRecognizer", "postal code",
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
