"""Payment cards, bank accounts and wallets."""

import re
from functools import partial

from trtguard.core.report import Severity
from trtguard.runtime.patterns import ISSUED_CARD, LEFT, NUMBER_LEFT, NUMBER_RIGHT, RIGHT
from trtguard.scan.detectors.text import checks
from trtguard.scan.detectors.text.rule import CODE, CODE_CELL, NEAR, BareNumber, Match, TextRule

_CARD_LABELS = (
    "(?:credit|debit|bank|payment) card|card (?:number|num|no)|cc (?:number|num|no)|ccn|kreditkarte"
    "|银行卡|信用卡|借记卡|储蓄卡|卡号"
)
_passes_luhn = partial(checks.stdnum_accepts, "luhn")


def _is_card(match: Match) -> bool:
    digits = checks.digits_of(match["value"])
    return 12 <= len(digits) <= 19 and len(set(digits)) > 1 and _passes_luhn(digits)


def _is_issued_card(match: Match) -> bool:
    digits = checks.digits_of(match["value"])
    # A short last group may be the security code.
    return not checks.is_among_numbers(match) and any(
        re.fullmatch(ISSUED_CARD, card) and _passes_luhn(card) for card in (digits, digits[:16])
    )


_GROUPED = (
    r"\d{4}(?P<gap>[ .-])(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}(?:(?P=gap)\d{3}\b)?|\d{6}"
    r"(?P=gap)\d{4,5})"
)

CREDIT_CARD = TextRule("CREDIT_CARD", "a payment card number", Severity.CRITICAL)
CREDIT_CARD.number = BareNumber(ISSUED_CARD, _passes_luhn, alone=True)
CREDIT_CARD.add_pattern(
    rf"{NUMBER_LEFT}(?<!\b\d{{3,5}} )(?P<value>{_GROUPED}){NUMBER_RIGHT}(?! \d{{4}}\b)",
    hint=r"\d{4}[ .-]\d{4}(?:[ .-]\d{4}|\d\d)[ .-]\d{4}",
    lead=20,
    confidence=1.0,
    check=_is_issued_card,
)
CREDIT_CARD.add_labelled(
    f"{_CARD_LABELS}|cards?|cc|pan|visa|master card|amex|maestro|union pay|karte|carte|tarjeta",
    rf"(?<![\d.])(?:\d{{12,19}}|{_GROUPED}|\d{{4}}(?:[ -]\d{{4}}){{2}}"
    rf"(?:[ -]\d{{1,3}})?){NUMBER_RIGHT}",
    gap=NEAR,
    confidence=1.0,
    check=_is_card,
)
CREDIT_CARD.add_header(
    f"{_CARD_LABELS}|card$|cc$|pan$", r"^(?:[ -]?[\d*xX]){8,15}(?:[ -]?\d){4}(?:\.0)?$"
)


def _is_iban(match: Match) -> bool:
    groups = re.split("[ -]", match[0].upper())
    if len(groups) == 1 and re.fullmatch("[0-9a-f]{24,}", match[0]):  # A digest.
        return False
    # The last groups may be the words that follow it.
    spellings = ("".join(groups[:count]) for count in range(len(groups), 0, -1))
    return any(
        checks.stdnum_accepts("iso7064.mod_97_10", iban[4:] + iban[:4])
        and checks.presidio_accepts("IbanRecognizer", iban)
        for iban in spellings
        if len(iban) >= 15
    )


IBAN_CODE = TextRule("IBAN_CODE", "an international bank account number", Severity.CRITICAL)
IBAN_CODE.add_pattern(
    rf"{LEFT}[A-Za-z]{{2}}\d\d(?:[A-Za-z0-9]{{11,30}}|([ -])[A-Za-z0-9]{{4}}"
    rf"(?:\1(?:[A-Z0-9]{{4}}|(?=[a-z]{{0,3}}\d)[a-z0-9]{{4}})){{1,6}}"
    rf"(?:\1(?:[A-Z0-9]{{1,3}}|(?=[a-z]{{0,2}}\d)[a-z0-9]{{1,3}}))?){RIGHT}",
    hint=r"(?i)(?:^|[^a-z0-9]|\\[nrt])[a-z]{2}\d\d[ -]?[a-z0-9]{4}[ -]?[a-z0-9]{4}",
    lead=16,
    confidence=1.0,
    check=_is_iban,
)
IBAN_CODE.add_header("iban", CODE_CELL)

_ACCOUNT_LABELS = (
    "bank account|(?:account|acct) (?:number|num|no)|kontonummer|银行账号|银行账户|银行帐号"
    "|收款账号"
)

BANK_ACCOUNT = TextRule("BANK_ACCOUNT", "an account number after its label")
BANK_ACCOUNT.add_labelled(_ACCOUNT_LABELS, CODE, confidence=0.7)
BANK_ACCOUNT.add_header(_ACCOUNT_LABELS, CODE_CELL, confidence=0.7)

CRYPTO = TextRule("CRYPTO", "a Bitcoin address", Severity.MEDIUM, default=False)
CRYPTO.add_pattern(
    rf"{LEFT}(?:bc1[a-z0-9]{{25,59}}|[13][a-km-zA-HJ-NP-Z1-9]{{25,34}}){RIGHT}",
    hint=r"(?:bc1|[13])[a-zA-Z0-9]{25}",
    confidence=1.0,
    check=lambda match: checks.presidio_accepts("CryptoRecognizer", match[0]),
)

RULES = (CREDIT_CARD, IBAN_CODE, BANK_ACCOUNT, CRYPTO)
