"""Every built-in text rule. A new rule is one entry in a file here, and its table in the tests."""

from trtguard.scan.text.catalogue import (
    china,
    computers,
    contact,
    finance,
    national,
    people,
    places,
)

TEXT_RULES = tuple(
    rule
    for topic in (people, contact, places, finance, computers, china, national)
    for rule in topic.RULES
)
