"""The paths and addresses of pictures."""

from collections.abc import Iterator

from trtguard.runtime.regexes import re

_EXTENSION = (
    r"\.(?i:jpe?g|png|bmp|gif|webp|hei[cf]|avif|tiff?|dng|cr\d|nef|arw|p[gp]m|dcm|dicom"
    r"|nii(?:\.gz)?)"
)
# Each ends a path. The search starts here and reads backwards, so its time stays linear.
ENDING = re.compile(
    rf"{_EXTENSION}(?![A-Za-z\d_(-]|\.[A-Za-z]{{2,9}}\(|/[a-z]|[\w.]{{0,48}}?{_EXTENSION}\b)"
    r"(?:\?[\w%&=.~+/-]{1,2048}+)?"
    r"|/(?:images|video)\\?/media\\?/\d{1,19}|/document\\?/image(?::|%\dA)\d{1,19}",
    re.ASCII,
)
_LONGEST = 1024
_WORD = re.compile(r"(?:\)\d{1,3}\( ?|\]DETCADER\[|[^\s\"'`<>|()\[\]{},;=，；：。“”（）])*+")
_ROOT = re.compile(r"[A-Za-z]:[\\/]|[A-Za-z][A-Za-z\d]{1,9}:\\?/\\?/|~?\\?/|\.{1,2}[\\/]|\\\\")
_START = re.compile(
    # A key, a colour code or an escaped line break, or Chinese words that run up to a root.
    r"(?:[^/\\]*\\+[nrt](?=\\?/)|[^/\\]*[^\x00-\x7f](?=/|[A-Za-z]:[\\/]|[a-z]{2,7}://)"
    r"|(?:[^/\\:]{2,}:(?!\\?/\\?/))++|(?:\d{1,3}m)(?=/)|\\(?=[\"']))?"
)
_JOINING = re.compile(r"(?:to|from|as|into|in|and|or|for|with|file|image|->|-->|=>)\Z|.*:\Z")
_ARTWORK = re.compile(
    r"(?i)[/\\](?:static|assets|icons?|drawable[\w-]*|mipmap[\w-]*|site-packages|node_modules)"
    r"[/\\](?!.*(?:upload|user|avatar|face|photo))|^assets[/\\]"
    r"|(?<![a-z])(?:favicon|logo|icon|sprites?|spinner|placeholder|banner)(?![a-z])[^/\\]*\Z"
    r"|(?<![a-z])(?:curves?|plot|chart|confusion_matrix)(?![a-z])[^/\\]*\.png\Z"
    r"|(?:\*|\{\w*\}|%\d*[sd])\.\w+\Z|(?:\A|[/\\])\.\w+\Z"
)
_CAMERA = re.compile(
    r"(?i)(?:img|vid|dsc[fn]?|pxl|mmexport|wechatimg)[_-]?\d|screenshot|selfie|face|portrait"
    r"|passport|patient|id_?card|avatar|photo|照片|人脸|身份证|自拍|头像|微信图片"
)
_NAMED = re.compile(
    r"(?i)(?:file|name|path|image|img|photo|picture|source|src|input|upload|load|read|process"
    r"|open|sav|decod|图片|图像|文件|路径)\w{0,4}[ \t\\\"':=：]{1,8}\Z"
)


def image_paths(text: str) -> Iterator[tuple[int, int]]:
    """Where each path starts and ends, in order."""
    done = 0
    for ending in ENDING.finditer(text):
        first = max(done, ending.start() - _LONGEST)
        before = text[first : ending.start()].rpartition("\n")[2]
        start = ending.start() - _length_of_path(before)
        path = text[start : ending.end()].partition("?")[0]
        has_folder = "/" in path or "\\" in path
        if not _ARTWORK.search(path) and (
            has_folder or _CAMERA.search(path) or _NAMED.search(text, max(0, start - 24), start)
        ):
            yield start, ending.end()
        done = ending.end()


def _length_of_path(before: str) -> int:
    """How much of the end of `before` is a path. It may hold spaces if it has a root."""
    backwards = before[::-1]
    shortest = end = 0
    for count in range(6):
        word = _WORD.match(backwards, end)
        assert word
        spelled = word[0][::-1]
        lead = _START.match(spelled)
        assert lead
        length = word.end() - lead.end()
        shortest = shortest or length
        if count and (_JOINING.match(spelled) or re.search(r"\.[A-Za-z]\w{0,5}\Z", spelled)):
            break
        if _ROOT.match(spelled, lead.end()):
            return length
        if backwards.startswith(('"', "'"), word.end()) and "/" in spelled:
            return length
        if not spelled or not backwards.startswith(" ", word.end()):
            break
        end = word.end() + 1
    return shortest
