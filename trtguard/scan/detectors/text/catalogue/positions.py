"""Positions on the map. `text.positions` decides which of them are a person's."""

from trtguard.runtime.patterns import LEFT, RIGHT
from trtguard.scan.detectors.text import vocabulary
from trtguard.scan.detectors.text.rule import ASSIGNED, TextRule

_LATITUDE = r"[-+]?(?:[0-8]?\d)"
_LONGITUDE = r"[-+]?(?:1[0-7]\d|0?\d?\d)"
_PRECISE = r"\.(?!0+\b)\d{3,20}(?!\d)"
_PAIR = rf"{_LONGITUDE}{_PRECISE}°? ?[NS]?(?:, ?| ){_LONGITUDE}{_PRECISE}"
_DEGREES = r"""\d{1,3} ?° ?\d{1,2}(?:\.\d{1,8})? ?['′] ?(?:\d{1,2}(?:\.\d{1,8})? ?(?:"|''|′′) ?)?"""
_POSITION_LABELS = "gps(?: position| location| coordinates)?|geo(?: location)?|lat lo?ng?|经纬度"
_CELL_END = r"°? ?[NSEW]?$"
# What may stand before "lat" and "long", which are a latency and a length elsewhere.
_WHOSE = (
    "gps|geo|location|position|point|trkpt|coord(?:inate)?s?|start|end|origin|dest(?:ination)?"
    "|pick up|drop off|home|user|customer|patient|device|vehicle|driver"
)
_GEO = f"(?:^|(?:{_WHOSE})s? )"

GPS_LOCATION = TextRule("GPS_LOCATION", "the position of a person, a device or a trip")
GPS_LOCATION.fix = "Leave it out with `trtguard scrub --drop`, or strip it with `trtguard scrub`."
GPS_LOCATION.add_labelled(f"{vocabulary.LATITUDE}|北纬", _LATITUDE + _PRECISE)
GPS_LOCATION.add_labelled(f"{vocabulary.LONGITUDE}|东经", _LONGITUDE + _PRECISE)
# "lat" alone is as often a latency.
GPS_LOCATION.add_labelled(
    "lat", rf"""{_LATITUDE}{_PRECISE}(?=["']?[,;& ]{{1,3}}\\?["']?(?i:lo?ng?)\b)""", gap=ASSIGNED
)
GPS_LOCATION.add_labelled("lon|lng", _LONGITUDE + _PRECISE, gap=ASSIGNED)
GPS_LOCATION.add_labelled(_POSITION_LABELS, _PAIR, gap=r"""[\s"':=(\[]{1,6}""")
GPS_LOCATION.add_pattern(
    rf"{LEFT}(?:{_DEGREES}|{_LATITUDE}{_PRECISE} ?° ?)[NS],? ?"
    rf"(?:{_DEGREES}|{_LONGITUDE}{_PRECISE} ?° ?)[EW]{RIGHT}",
    hint=r"\d ?°",
)
GPS_LOCATION.add_header(
    vocabulary.LATITUDE, rf"^(?:{_LATITUDE}[.,]\d*[1-9]\d*|{_DEGREES}){_CELL_END}"
)
GPS_LOCATION.add_header(
    vocabulary.LONGITUDE, rf"^(?:{_LONGITUDE}[.,]\d*[1-9]\d*|{_DEGREES}){_CELL_END}"
)
GPS_LOCATION.add_header(f"{_GEO}lat", rf"^{_LATITUDE}[.,](?!0+$)\d{{2,}}{_CELL_END}")
GPS_LOCATION.add_header(f"lon|lng|{_GEO}long", rf"^{_LONGITUDE}[.,](?!0+$)\d{{2,}}{_CELL_END}")
GPS_LOCATION.add_header(
    f"{_POSITION_LABELS}|^location|^coordinates", rf"^(?:POINT ?)?[(\[]?{_PAIR}[)\]]?$"
)

RULES = (GPS_LOCATION,)
