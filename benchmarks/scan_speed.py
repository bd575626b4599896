"""The gate's speed beside stock Presidio and presidio-image-redactor, as whole processes.

Every process is pinned to one core, but for the row that measures two. trtguard's figures include
its start-up. The peers get a part of each input, and their start-up is taken off their rates.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from PIL import Image

from benchmarks import scan_inputs
from benchmarks.measure import (
    ROOT,
    STOCK_PRESIDIO,
    TRTGUARD,
    Cost,
    arguments,
    labelled_photos,
    print_table,
    run,
)
from scripts.tagger.labelled import plain, read_conll

Row = tuple[str, str, str, str, str, str]

_MB = 1_000_000
_CSV_TARGET = 1500
_PEER_BYTES, _PEER_PHOTOS = 100_000, 100
_WORK = ("csv", "logs", "prose", "names", "photos", "start", "verify", "again", "cores", "scale")
_WORK += ("cluster",)
_LARGE_SET, _SMALL_FILES = 10_000_000, 5000


class Bench:
    """Each public method yields the rows of one kind of work."""

    def __init__(self, folder: Path, photos: Sequence[Path], data: Path) -> None:
        self._folder, self._photos, self._data = folder, photos, data
        # Models and the pre-filter are prepared once for a machine, so that is done first.
        self._env = {"TRTGUARD_CACHE_DIR": str(folder / "cache")}
        run([*TRTGUARD, "models", "fetch"], env=self._env)
        self._small = scan_inputs.write(folder / "small.csv", scan_inputs.table(), 10_000)
        self._scan(self._small)

    def csv(self) -> Iterator[Row]:
        yield self._rate("20 MB numeric CSV", self._table, self._table_cost, _CSV_TARGET)
        for columns, lines in (
            ("6 floats, a unique path and a time", scan_inputs.manifest),
            ("8 floats, a UUID file name and a US time", scan_inputs.uploads),
        ):
            path = scan_inputs.write(self._folder / f"{lines.__name__}.csv", lines(), 20 * _MB)
            cost = _median([self._scan(path) for _ in range(3)])
            yield self._rate(f"20 MB CSV of {columns}", path, cost, _CSV_TARGET)

    def logs(self) -> Iterator[Row]:
        log = scan_inputs.write(self._folder / "serve.log", scan_inputs.service_log(), 20 * _MB)
        yield self._rate("20 MB of logs, `scan-logs`", log, self._scan(log, "scan-logs"), 100)
        yield self._rate("The same, `scan-calib`", log, self._scan(log), 100)

    def prose(self) -> Iterator[Row]:
        text = scan_inputs.write(self._folder / "prose.txt", scan_inputs.prose(), _MB)
        cost = self._scan(text, expect=(1,))
        yield self._rate(f"{text.stat().st_size // 1000} kB of prose", text, cost, 3)
        letter = text.with_name("letter.txt")
        letter.write_bytes(text.read_bytes() + b"Write to marta.vogel@klinik-nord.de\n")
        cost = self._scan(letter, expect=(1,))
        yield self._rate("The same with an e-mail address, which loads Presidio", letter, cost, 3)

    def names(self) -> Iterator[Row]:
        sentences = read_conll(self._data / "sources/wikineural/data/conll/es/test.conllu", 1)
        text = scan_inputs.write(self._folder / "news.txt", map(plain, sentences), _MB)
        work = f"{text.stat().st_size // 1000} kB of Spanish news, dense with names"
        yield self._rate(work, text, self._scan(text, expect=(1,)), 3)

    def photos(self) -> Iterator[Row]:
        usual = [photo for photo in self._photos if 450 <= _long_side(photo) <= 550]
        cost = self._scan(self._copied("usual", usual), expect=(1,))
        yield self._per_photo(f"{len(usual)} photos of about 500×375", usual, cost)
        work = f"All {len(self._photos)} photos, large ones included"
        yield *self._per_photo(work, self._photos, self._first_scan)[:4], "", ""

    def start(self) -> Iterator[Row]:
        hook = _median([self._scan(self._small) for _ in range(5)])
        yield self._share("The hook on a 10 kB clean CSV", hook, 0.33)
        usage = _median([run([*TRTGUARD, "--help"], cores=1) for _ in range(5)])
        yield self._share("`--help`", usage, 0.1)

    def verify(self) -> Iterator[Row]:
        model, key, bundle = (self._folder / name for name in ("resnet18.onnx", "ci", "bundle"))
        run([sys.executable, "-m", "examples.resnet", "resnet18", model], cwd=ROOT)
        run([*TRTGUARD, "keygen", key])
        build = ["build", model, "--synthetic", "--samples", 16, "--precision", "fp16"]
        build += ["--preprocess", "imagenet", "--key", f"{key}.key", "--out", bundle]
        run([*TRTGUARD, *build], env=self._env, cwd=self._folder)
        command = [*TRTGUARD, "verify", bundle, "--key", f"{key}.pub"]
        cost = _median([run(command, cores=1, cwd=self._folder) for _ in range(5)])
        yield self._share("`verify`, ResNet-18 in FP16", cost, 0.2)

    def again(self) -> Iterator[Row]:
        first = self._first_scan.cpu
        second = self._scan(self._album, cache=True, expect=(1,)).cpu
        times = f"{second:.2f} s", f"{first:.1f} s, the first"
        yield _at_least("A second scan of the photos", *times, first / second, 20)

    def cores(self) -> Iterator[Row]:
        one, two = self._first_scan.wall, self._scan(self._album, cores=2, expect=(1,)).wall
        times = f"{two:.1f} s wall", f"{one:.1f} s on one"
        yield _at_least("The photos on two cores", *times, one / two, 1.7)

    def scale(self) -> Iterator[Row]:
        large = scan_inputs.write(self._folder / "large.csv", scan_inputs.table(), 200 * _MB)
        yield from _growth("CSV rows", self._scan(large), self._table_cost)
        if self._photos:
            tenth = self._scan(self._copied("tenth", self._photos[::10]), expect=(0, 1))
            yield from _growth("photos", self._first_scan, tenth)

    def cluster(self) -> Iterator[Row]:
        """The two figures that docs/scanning.md sizes a scan from."""
        from distributed import LocalCluster

        labels = scan_inputs.label_files(self._folder / "labels", _SMALL_FILES)
        quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
            command = [*TRTGUARD, "scan-calib", "--scheduler", cluster.scheduler_address]
            one, every = (run([*command, p], cwd=self._folder) for p in (self._small, labels))
        costs = {"The client of a cluster": (every.cpu - one.cpu) / _SMALL_FILES}
        if self._photos:
            costs["Its workers"] = self._first_scan.cpu / len(self._photos)
        for who, each in costs.items():
            total = f"{each * _LARGE_SET / 3600:,.1f} core hours for 10 million"
            yield f"{who}, for each file", f"{each * 1000:.2f} ms", total, "", "", ""

    @cached_property
    def _table(self) -> Path:
        return scan_inputs.write(self._folder / "table.csv", scan_inputs.table(), 20 * _MB)

    @cached_property
    def _table_cost(self) -> Cost:
        return _median([self._scan(self._table) for _ in range(3)])

    @cached_property
    def _album(self) -> Path:
        return self._copied("album", self._photos)

    @cached_property
    def _first_scan(self) -> Cost:
        return self._scan(self._album, cache=True, expect=(1,))

    @cached_property
    def _peer_start(self) -> float:
        return _median([run([*STOCK_PRESIDIO, "start"], cores=1) for _ in range(3)]).cpu

    def _copied(self, name: str, photos: Sequence[Path]) -> Path:
        (self._folder / name).mkdir()
        for photo in photos:
            shutil.copy(photo, self._folder / name)
        return self._folder / name

    def _scan(
        self,
        path: Path,
        command: str = "scan-calib",
        *,
        cache: bool = False,
        cores: int = 1,
        expect: Sequence[int] = (0,),
    ) -> Cost:
        words = [*TRTGUARD, command, path.name, "--cache" if cache else "--no-cache"]
        return run(words, cores=cores, env=self._env, cwd=self._folder, expect=expect)

    def _rate(self, work: str, path: Path, cost: Cost, target: float) -> Row:
        part = path.with_name(f"part-of-{path.name}")
        if not part.exists():
            part.write_bytes(path.read_bytes()[:_PEER_BYTES])
        seconds = run([*STOCK_PRESIDIO, "files", part], cores=1).cpu - self._peer_start
        ours, theirs = path.stat().st_size / cost.cpu, part.stat().st_size / seconds
        rates = (f"{rate / 1000:,.1f} kB/s" for rate in (ours, theirs))
        return _at_least(work, *rates, ours / theirs, target)

    def _per_photo(self, work: str, photos: Sequence[Path], cost: Cost) -> Row:
        some = photos[:: max(1, len(photos) // _PEER_PHOTOS)]
        start = run([*STOCK_PRESIDIO, "pictures"], cores=1)
        theirs = (run([*STOCK_PRESIDIO, "pictures", *some], cores=1).cpu - start.cpu) / len(some)
        ours = cost.cpu / len(photos)
        each = (f"{seconds * 1000:.0f} ms each" for seconds in (ours, theirs))
        return _at_least(work, *each, theirs / ours, 3)

    def _share(self, work: str, cost: Cost, target: float) -> Row:
        times = f"{cost.cpu:.2f} s", f"{self._peer_start:.2f} s to start"
        return _at_most(work, *times, cost.cpu / self._peer_start, target)


def _long_side(photo: Path) -> int:
    with Image.open(photo) as picture:
        return max(picture.size)


def _growth(what: str, large: Cost, small: Cost) -> Iterator[Row]:
    times = f"{large.cpu:.1f} s", f"{small.cpu:.1f} s for a tenth"
    yield _at_most(f"Ten times the {what}: time", *times, large.cpu / small.cpu, 11)
    peaks = f"{large.peak_mb:.0f} MB", f"{small.peak_mb:.0f} MB for a tenth"
    yield _at_most(f"Ten times the {what}: memory", *peaks, large.peak_mb / small.peak_mb, 1.2)


def _median(costs: Sequence[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.cpu)[len(costs) // 2]


def _at_least(work: str, ours: str, theirs: str, ratio: float, target: float) -> Row:
    shown = f"{ratio:,.{2 if ratio < 10 else 0}f}×"
    return work, ours, theirs, shown, f"≥ {target:,}×", "yes" if ratio >= target else "no"


def _at_most(work: str, ours: str, theirs: str, ratio: float, target: float) -> Row:
    return work, ours, theirs, f"{ratio:.2f}×", f"≤ {target}×", "yes" if ratio <= target else "no"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=_WORK, default=_WORK)
    parser.add_argument("--count", type=int, default=500, help="how many photos to scan")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles both sides when it installs.
    photos, chosen = [], options.only
    if options.data and options.photos:
        photos = [path for path, _, _ in labelled_photos(options.data, options.photos)]
        photos = photos[:: max(1, len(photos) // options.count)]
    else:
        print("Without --data and --photos, the rows that need them are left out.", file=sys.stderr)
        chosen = [work for work in chosen if work not in ("names", "photos", "again", "cores")]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), photos, options.data)
        rows = (row for work in chosen for row in getattr(bench, work)())
        print_table(("Work", "trtguard", "Beside", "Ratio", "Target", "Met"), rows)


if __name__ == "__main__":
    main()
