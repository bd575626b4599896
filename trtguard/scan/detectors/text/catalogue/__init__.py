"""Every built-in text rule. A new rule is one entry in a file here, and its table in the tests."""

from trtguard.scan.detectors.text.catalogue import (
    addresses,
    china,
    computers,
    contact,
    finance,
    national,
    people,
    positions,
)

TEXT_RULES = tuple(
    rule
    for topic in (people, contact, addresses, positions, finance, computers, china, national)
    for rule in topic.RULES
)
