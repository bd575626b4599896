"""Positions on the map."""

from trtguard.runtime.patterns import LEFT, RIGHT
from trtguard.scan.detectors.text.rule import ASSIGNED, TextRule

_LATITUDE = r"[-+]?(?:[0-8]?\d)"
_LONGITUDE = r"[-+]?(?:1[0-7]\d|0?\d?\d)"
_PRECISE = r"\.(?!0+\b)\d{3,20}(?!\d)"
_PAIR = rf"{_LONGITUDE}{_PRECISE}°? ?[NS]?(?:, ?| ){_LONGITUDE}{_PRECISE}"
_DEGREES = r"""\d{1,3} ?° ?\d{1,2}(?:\.\d{1,8})? ?['′] ?(?:\d{1,2}(?:\.\d{1,8})? ?(?:"|''|′′) ?)?"""
_POSITION_LABELS = "gps(?: position| location| coordinates)?|geo(?: location)?|lat lo?ng?|经纬度"
_CELL_END = r"°? ?[NSEW]?$"
_WHOSE = "gps|geo|home|pickup|dropoff|start|end|merch|user|location|position|coord(?:inate)?s?"
_GEO = f"(?:^|(?:{_WHOSE}) )"

GPS_LOCATION = TextRule("GPS_LOCATION", "a position given as latitude and longitude")
GPS_LOCATION.fix = "Leave it out with `trtguard scrub --drop`, or strip it with `trtguard scrub`."
GPS_LOCATION.add_labelled("latitude|纬度|北纬", _LATITUDE + _PRECISE)
GPS_LOCATION.add_labelled("longitude|经度|东经", _LONGITUDE + _PRECISE)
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
GPS_LOCATION.add_header("latitude|纬度", rf"^(?:{_LATITUDE}[.,]\d*[1-9]\d*|{_DEGREES}){_CELL_END}")
GPS_LOCATION.add_header(
    "longitude|经度", rf"^(?:{_LONGITUDE}[.,]\d*[1-9]\d*|{_DEGREES}){_CELL_END}"
)
GPS_LOCATION.add_header(f"{_GEO}lat", rf"^{_LATITUDE}[.,](?!0+$)\d{{2,}}{_CELL_END}")
GPS_LOCATION.add_header(f"lon|lng|{_GEO}long", rf"^{_LONGITUDE}[.,](?!0+$)\d{{2,}}{_CELL_END}")
GPS_LOCATION.add_header(
    f"{_POSITION_LABELS}|^location|^coordinates", rf"^(?:POINT ?)?[(\[]?{_PAIR}[)\]]?$"
)

RULES = (GPS_LOCATION,)
