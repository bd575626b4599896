"""The gate's rules in plain words.

They are worded here because a compile writes the report with no scanner installed. A rule that
this file does not know is shown by its id.
"""

from collections.abc import Collection, Iterator

from trtguard.core.evidence import Verdict

_IDENTITY = "Identity documents"
_KINDS = {
    "People": {
        "PERSON": "names",
        "DATE_OF_BIRTH": "dates of birth",
        "RECORD_NUMBER": "labelled patient, member or staff numbers",
    },
    "Contact and place": {
        "EMAIL_ADDRESS": "e-mail addresses",
        "PHONE_NUMBER": "phone numbers",
        "CN_MESSENGER_ID": "WeChat and QQ accounts",
        "STREET_ADDRESS": "postal addresses",
        "GPS_LOCATION": "positions of people and devices",
    },
    "Money": {
        "CREDIT_CARD": "payment cards",
        "IBAN_CODE": "IBANs",
        "BANK_ACCOUNT": "labelled account numbers",
        "CRYPTO": "Bitcoin addresses",
    },
    "Computers": {
        "IP_ADDRESS": "public IP addresses",
        "MAC_ADDRESS": "hardware addresses",
        "HOME_PATH": "user names in paths",
        "SECRET": "passwords and keys",
    },
    "Pictures and scans": {
        "FACE": "faces",
        "LICENSE_PLATE": "number plates",
        "DICOM_IDENTIFIER": "patients' details in DICOM tags",
        "DICOM_DATE": "study dates",
        "OWNER_METADATA": "owners and serial numbers in metadata",
    },
    _IDENTITY: {
        "ID_NUMBER": "labelled passport, licence, tax or identity numbers",
        "MRZ": "machine-readable zones",
    },
}
_WORDS = {rule: words for kind in _KINDS.values() for rule, words in kind.items()}
# A national rule's id starts with its country's code.
_COUNTRIES = {
    "AU": "Australia",
    "BE": "Belgium",
    "CA": "Canada",
    "CN": "China",
    "FI": "Finland",
    "FR": "France",
    "DE": "Germany",
    "IN": "India",
    "IT": "Italy",
    "NL": "the Netherlands",
    "NG": "Nigeria",
    "PH": "the Philippines",
    "PL": "Poland",
    "SG": "Singapore",
    "ZA": "South Africa",
    "KR": "South Korea",
    "ES": "Spain",
    "SE": "Sweden",
    "TH": "Thailand",
    "TR": "Türkiye",
    "UK": "the UK",
    "US": "the US",
}
_NAMED = 3  # More countries than this are counted.
_NATIONAL_WITHOUT_CODE = {"MEDICAL_LICENSE": "US", "ABA_ROUTING_NUMBER": "US"}
# A verdict lists these as on, but they look only at logs, and a build reads no file as a log.
_FOR_LOGS = {
    *("TENSOR_DUMP", "EMBEDDING_DUMP", "IMAGE_PATH", "BOX_COORDINATES"),
    *("PROMPT_LOGGING", "USER_NAME"),
}
_DENY_LIST = "DENY_LIST"


def applied_rules(verdict: Verdict) -> set[str]:
    """The rules that could have found something in a build's files."""
    idle = _FOR_LOGS if verdict.deny_list.entries else {*_FOR_LOGS, _DENY_LIST}
    return set(verdict.rules) - idle


def describe_rules(rules: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each kind of personal data that these rules look for, and what of that kind."""
    places = countries(rules)
    for kind, words in _KINDS.items():
        phrases = [phrase for rule, phrase in words.items() if rule in rules]
        if kind == _IDENTITY and places:
            named = ", ".join(places) if len(places) <= _NAMED else f"{len(places)} countries"
            phrases.append(f"some national numbers of {named}")
        if phrases:
            yield kind, ("; " if any("," in phrase for phrase in phrases) else ", ").join(phrases)
    if others := sorted(rule for rule in rules if rule not in _WORDS and not _country(rule)):
        yield "Other rules", ", ".join(map(name_rule, others))


def countries(rules: Collection[str]) -> list[str]:
    """The countries that have a national rule among these."""
    codes = {_country(rule) for rule in rules}
    return [name for code, name in _COUNTRIES.items() if code in codes]


def known_but_off(rules: Collection[str]) -> list[str]:
    """The words for each common rule that is not among these."""
    return [words for rule, words in _WORDS.items() if rule not in rules]


def name_rule(rule: str) -> str:
    """A rule in words, with the id that settings and waivers know it by."""
    if rule == _DENY_LIST:
        return f"words of your deny list ({rule})"
    if code := _country(rule):
        return f"a national number of {_COUNTRIES[code]} ({rule})"
    return f"{_WORDS[rule]} ({rule})" if rule in _WORDS else rule


def _country(rule: str) -> str | None:
    code = _NATIONAL_WITHOUT_CODE.get(rule) or rule.partition("_")[0]
    return code if code in _COUNTRIES and rule not in _WORDS else None
