"""The peers, with their default settings. `make peers` installs them in their own environment.

stock_presidio.py start            load the analyser, and stop
stock_presidio.py files FILE...    print the number of findings in each text file
stock_presidio.py records FILE     for each JSON string in FILE, print its entity types
stock_presidio.py pictures FILE... for each picture, print its entity types
"""

import json
import sys
from pathlib import Path

import tldextract
from presidio_analyzer import AnalyzerEngine

# Presidio refuses more than a million characters at once.
_PIECE = 100_000


def main(mode: str, *names: str) -> None:
    # Use the bundled public-suffix list, so that no download counts against the peer.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    if mode == "pictures":
        from PIL import Image
        from presidio_image_redactor import ImageAnalyzerEngine

        engine = ImageAnalyzerEngine()
        for name in names:
            results = engine.analyze(Image.open(name).convert("RGB"))
            print(json.dumps([result.entity_type for result in results]))
        return
    analyzer = AnalyzerEngine()
    for name in names:
        text = Path(name).read_text(errors="replace")
        if mode == "records":
            for line in text.splitlines():
                results = analyzer.analyze(json.loads(line), language="en")
                print(json.dumps([result.entity_type for result in results]))
        else:
            pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
            print(sum(len(analyzer.analyze(piece, language="en")) for piece in pieces))


if __name__ == "__main__":
    main(*sys.argv[1:])
