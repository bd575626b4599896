"""The check digits of an IBAN, for the gate and for the logging filter."""


def has_iban_checksum(iban: str) -> bool:
    return int("".join(str(int(char, 36)) for char in iban[4:] + iban[:4])) % 97 == 1
