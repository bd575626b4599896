"""Every built-in text rule.

A new rule is a `TextRule` in the `RULES` of a file here. The tests then ask for its example in
tests/support/identifiers.py and its section in docs/rules.md.
"""

from trtguard.scan.detectors.text.catalogue import (
    addresses,
    china,
    computers,
    contact,
    finance,
    health_records,
    national,
    people,
    positions,
    travel_documents,
)

_TOPICS = (
    people, contact, addresses, positions, finance, computers, china, national, travel_documents,
    health_records,
)  # fmt: skip
TEXT_RULES = tuple(rule for topic in _TOPICS for rule in topic.RULES)
