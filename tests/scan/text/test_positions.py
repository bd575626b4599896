"""A position counts beside a person, a device or a trip, and not as a place's."""

import io
import json

import numpy as np
import pytest

from tests.support.detectors import in_file
from tests.support.scrubbers import scrubber

DRAW = np.random.default_rng(0)
PLACES = DRAW.uniform([36, -9], [60, 30], (20, 2)).round(5)
TRACK = (np.cumsum(DRAW.uniform(1e-4, 5e-4, (20, 2)), axis=0) + PLACES[0]).round(6)
GRID = np.array([(48.125 + y / 4, 11.125 + x / 4) for y in range(4) for x in range(5)])


def table(header, points):
    rows = (f"{lat},{lon},{n}" for n, (lat, lon) in enumerate(points))
    return "\n".join([header, *rows]).encode(), "a.csv"


def records(make):
    return json.dumps([make(*point) for point in PLACES.tolist()], indent=1).encode(), "a.json"


def features(**properties):
    geometry = {"type": "Point"}
    return records(
        lambda *at: {"geometry": geometry | {"coordinates": at}, "properties": properties}
    )


def arrays(**named):
    np.savez(file := io.BytesIO(), **named)
    return file.getvalue(), "a.npz"


OWNED = {
    "user": table("latitude,longitude,user_id", PLACES),
    "device": table("lat,lon,deviceId", PLACES),
    "trip": table("pickup_latitude,pickup_longitude,fare", PLACES),
    "German": table("Breitengrad,Längengrad,Fahrzeug", PLACES),
    "track": table("lat,lon,timestamp", TRACK),
    "nested": records(
        lambda lat, lon: {"at": {"geo": {"lat": lat, "lng": lon}}, "user": {"id": 7}}
    ),
    "pairs": records(lambda *at: {"location": at, "vehicle_id": 7}),
    "GeoJSON": features(rider_id=7),
    "arrays": arrays(lat=PLACES[:, 0], lon=PLACES[:, 1], device_id=np.arange(20)),
    "array of pairs": arrays(gps=PLACES.astype(np.float32), speed=np.ones(20)),
}
NOBODYS = {
    "grid": table("latitude,longitude,wind_speed", GRID),
    "grid with times": table("latitude,longitude,time", GRID),
    "airports": table("latitude,longitude,passengers", PLACES),
    "earthquakes": table("latitude,longitude,time", PLACES),
    "cities": records(lambda lat, lon: {"lat": lat, "lng": lon, "population": 7}),
    "GeoJSON": features(amenity="fountain"),
    "arrays": arrays(lat=PLACES[:, 0], lon=PLACES[:, 1], rain=np.ones(20)),
    "keypoints": arrays(coordinates=DRAW.random((20, 2)), person_id=np.arange(20)),
    "prose": (b"The summit lies at latitude 47.42122 and longitude 10.98630.", "a.txt"),
}


@pytest.mark.parametrize("case", OWNED)
def test_every_position_of_a_carrier_is_found_and_scrubbed(case):
    assert [hit.rule for hit in in_file(*OWNED[case])] == ["GPS_LOCATION"] * 40
    assert in_file(scrubber().scrub(*OWNED[case]), OWNED[case][1]) == []


@pytest.mark.parametrize("case", NOBODYS)
def test_a_place_is_no_finding_and_is_not_scrubbed(case):
    data, name = NOBODYS[case]
    assert in_file(data, name) == []
    copy = scrubber().scrub(data, name)
    if name.endswith(".npz"):
        np.testing.assert_equal(dict(np.load(io.BytesIO(copy))), dict(np.load(io.BytesIO(data))))
    else:
        assert copy == data


def test_a_position_in_running_text_counts_near_its_carrier():
    hits = in_file(b"The courier stopped at latitude 47.42122 and longitude 10.98630.", "a.txt")
    assert [hit.value for hit in hits] == ["47.42122", "10.98630"]
