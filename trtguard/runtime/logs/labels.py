"""Classifies the words in front of some numbers: a tensor, a box, a metric and so on."""

import re
from enum import IntEnum

from trtguard.runtime.placeholders import REDACTED


class Label(IntEnum):
    """What some numbers are. Among the labels up to LANDMARKS, the greatest in a phrase wins."""

    NONE = 0
    VALUES = 1  # "data" or "values", which any other word explains better.
    FACE = 2  # A box if it has four numbers, and else the face's pixels.
    TENSOR = 3
    INPUT = 4
    EMBEDDING = 5
    BOX = 6
    POINT = 7  # One place on a face.
    LANDMARKS = 8
    SHAPE = 9  # Harmless as whole numbers.
    SETTING = 10  # Harmless when short.
    METRIC = 11  # Harmless as a flat list with nothing below zero.
    DIGEST = 12


_WORDS = {
    Label.VALUES: "data value val array arr content payload raw float byte 数据 数值 数组",
    Label.FACE: "face detection det 人脸 检测结果",
    Label.TENSOR: "output out logit score prob probability activation buffer blob matrix mat "
    "prediction pred heatmap token image img frame photo picture audio waveform pcm "
    "spectrogram mel mfcc 输出 图像 图片 概率",
    Label.INPUT: "input tensor pixel 输入 张量 像素",
    Label.EMBEDDING: "embedding embed emb feature feat vector vec descriptor encoding template "
    "faceprint voiceprint xvector 特征 向量 嵌入 声纹",
    Label.BOX: "box bbox facebox roi xyxy xywh ltrb tlbr 框 坐标",
    Label.POINT: "eye nose mouth chin cheek pupil 左眼 右眼 鼻尖 嘴角",
    Label.LANDMARKS: "landmark lmk keypoint kp kpt joint 关键点 特征点",
    Label.SHAPE: "shape size dim dimension stride pad padding kernel dilation axis ax perm "
    "length len resolution profile cpu core cpuset affinity gpu device rank port pid layer "
    "node channel batch 形状 维度 尺寸 大小",
    Label.SETTING: "version mean std stddev stat statistic summary min max norm range scale top "
    "topk anchor threshold ratio variance 版本 均值 方差 标准差 阈值",
    Label.METRIC: "latency time timing duration elapsed ms us ns millisecond second sec "
    "percentile quantile histogram hist bucket bin count throughput fps qps rps util "
    "utilization utilisation usage memory temperature loss accuracy acc ap lr backoff delay "
    "timeout timestamp 延迟 耗时 时延 分位 吞吐",
    Label.DIGEST: "sha md digest hash checksum fingerprint signature sig etag uuid nonce "
    "certificate cert cursor 摘要 签名",
}
_LABELS = {word: label for label, words in _WORDS.items() for word in words.split()}
_CHINESE = "|".join(sorted((word for word in _LABELS if not word.isascii()), key=len, reverse=True))
_WORD = re.compile(rf"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|(?<![A-Za-z\d])\d+|{_CHINESE}")
_PLACES = (Label.FACE, Label.BOX, Label.POINT, Label.LANDMARKS)
_PLACE = re.compile("|".join(word for word, label in _LABELS.items() if label in _PLACES))
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nr])|t)|\x1b\[[\d;]*m")
# These two read backwards, so that they need no search for the end of the text.
_WRAPPER = re.compile(r"(?i:(?:yarra|rosnet)[\w.]*(?: ?= ?ypmun)?|f?tcer\b)", re.ASCII)
_BRACKETED = re.compile(r"[)\]）][^()\[\]（）\n]{0,40}[(\[（]")
_PHRASE_END = re.compile(r"[\n,;|{}\]):=，；：]")
_LINKS = ("of", "for", "per", "from")
_OPENING = " \t\r\n[({\"'\\"
_LONGEST = 96


def label_of(before: str) -> Label:
    """The label that `before` ends with."""
    text = _unescaped(before[-_LONGEST:])
    phrase = text.rstrip(_OPENING)
    skipped = text[len(phrase) :]
    wrapper = _WRAPPER.match(phrase[::-1]) if skipped.startswith("(") else None
    if wrapper:  # As in `embedding: tensor([`.
        text = phrase[: -wrapper.end()]
        phrase = text.rstrip(_OPENING)
        skipped = text[len(phrase) :]
    label = Label.NONE
    is_key = phrase.endswith((":", "=", "：", "->"))
    if is_key or "\n" not in skipped.rpartition("[")[0 if "[" in skipped else 2]:
        backwards = phrase.rstrip(":=：->\"'\\ \t")[::-1]
        if is_key and (bracketed := _BRACKETED.match(backwards)):  # As in `latency (ms):`.
            backwards = backwards[bracketed.end() :]
        end = _PHRASE_END.search(backwards)
        label = _label_of_phrase(backwards[: end.start() if end else None][::-1])
    is_array = wrapper and "tcer" not in wrapper[0].lower()
    return Label.TENSOR if is_array and label <= Label.VALUES else label


def mentions(before: str, *labels: Label) -> bool:
    """Whether a word for one of `labels` is near the end of `before`."""
    words = _WORD.findall(_unescaped(before[-_LONGEST:]))
    return any(_label_of_word(word.lower()) in labels for word in words)


def may_name_a_place(before: str) -> bool:
    """A quick test: if False, the label is none of those for a face, a box or a point."""
    text = before[-_LONGEST:]
    return bool(_PLACE.search((_unescaped(text) if "\\u" in text else text).lower()))


def _label_of_phrase(phrase: str) -> Label:
    words = [word.lower() for word in _WORD.findall(phrase)[-8:]]
    # "Shape of the input" is a shape.
    link = next((place for place, word in enumerate(words) if word in _LINKS), None)
    if link and (label := _label_of_words(words[:link])) > Label.VALUES:
        return label
    return _label_of_words(words)


def _label_of_words(words: list[str]) -> Label:
    labels = []
    for place, word in enumerate(words):
        label = _label_of_word(word)
        if label in (Label.SHAPE, Label.METRIC):
            # In "size 12" and "12 ms" the word has its value, and says nothing of what follows.
            is_unit = len(word) == 2 or word.startswith(("sec", "milli"))
            neighbour = words[place - 1 : place] if is_unit else words[place + 1 : place + 2]
            if neighbour and neighbour[0].isdigit():
                continue
        if label:
            labels.append(label)
    specific = [label for label in labels if label is not Label.VALUES] or labels or [Label.NONE]
    if specific[-1] > Label.LANDMARKS:
        return specific[-1]
    if Label.SETTING in specific:  # As in "top 10 scores" and "mean pixel".
        return Label.SETTING
    return max(label for label in specific if label <= Label.LANDMARKS)


def _label_of_word(word: str) -> Label:
    singular = word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")
    if singular.endswith("xe"):
        singular = singular[:-1]
    return _LABELS.get(word) or _LABELS.get(singular, Label.NONE)


def _unescaped(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else "\n" if escape[2] else " "

    return _ESCAPE.sub(meaning, text).replace(REDACTED, "_")
