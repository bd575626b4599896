"""Where the value of a language model's prompt or answer starts on a line of a log.

Keys such as `prompt` always count. Keys such as `content` and `text` are common in any log, so
they count only in a record that shows itself to be a model's request or response.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from trtguard.runtime.placeholders import PLACEHOLDER
from trtguard.runtime.regexes import re


class Notation(Enum):
    """How a value is written, which says where it ends."""

    STRING = auto()
    LIST = auto()
    PARAMETER = auto()  # In a URL's query.
    PAIR = auto()  # After `key=`, up to the next pair.
    LINE = auto()  # The rest of the line.
    TEXT = auto()  # The rest of the record, which may have more lines.


class Opening(NamedTuple):
    notation: Notation
    start: int  # Past a string's opening quote, and at a list's bracket.
    # A string's opening quote, or else that of the key, with the backslashes that escape it.
    quote: str = ""


_QUOTE = r"""\\{0,15}+["']"""
_IS = rf"(?:{_QUOTE})? ?[:=] ?"
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=\\[nrt])|(?<=\dm))"
_TEXT_KEYS = r"prompt(?:[_ .]?(?:text|str(?:ing)?))?|(?:generated|completion)[_ ]?text|提示词"
_OWN_KEYS = (
    r"prompts|completions?|text_(?:in|out)put|reasoning_content|prompt_tokens"
    r"|(?:prompt|output|completion|generated)[_ ]token[_ ]ids"
)
_COMMON_KEYS = (
    r"messages|contents?|parts|texts?|(?:(?:in|out)put|response)(?:s|_text|_ids)?|token_ids|tokens?"
    r"|system|instructions|suffix|query|question|answer|documents|context|generated|delta|thinking"
    r"|reasoning|refusal|arguments|partial_json|bytes(?:_contents)?|string|ids|data"
    r"|(?:in|out)put_(?:token|top)_logprobs"
)
_KEY = re.compile(
    rf"(?:{_WORD_START}(?i:(?P<text>{_TEXT_KEYS})|(?P<own>{_OWN_KEYS}))"
    rf"|(?:(?<![\w-])|(?<=\\[nrt]))(?P<common>(?i:{_COMMON_KEYS})))"
    rf"(?P<quote>{_QUOTE})? ?(?P<sign>=>|[:=：])[ \t]{{0,8}}+"
    # llama.cpp prints each token, and the whole answer before it parses it.
    r"|(?P<token>(?:next token|prompt token +\d+): +)(?=\d+ '|\[RED)"
    r"|(?P<answer>Parsing (?:PEG )?input with format [^:]{1,40}: )",
    re.ASCII,
)
_STRING = re.compile(rf"(?:Some\(|b)?(?P<quote>{_QUOTE})")
_LIST = re.compile(
    rf"(?:(?:array|tensor)\()?(?=\[ *(?:$|[\[{{\d]|b?{_QUOTE}|\\+[rn]|[\w.]+\(|null|None|tensor ))"
)
_STRINGS = re.compile(rf"\[[\[ ]*b?{_QUOTE}")
_FIELD_END = rf"(?: *(?:$|[,;|&)\]}}]|\.$|{_QUOTE}|\\+[rn]|\x1b)| +[\w.-]+[=:])"
_NO_TEXT = re.compile(
    rf"(?:{PLACEHOLDER.pattern}|(?i:none|null|nil|true|false|n/a)|\[\]"
    r"|[-+]?\d[\d.,]*+ ?(?:%|[mµn]?s|(?:t|tok|tokens?|chars|characters|bytes|words)(?:/s\w*)?\b.*)?"
    # OpenID Connect has a parameter of this name, and a traceback quotes code.
    r"|login|consent|select_account|str|[\w.]{0,64}(?i:prompt)\w{0,64}"
    rf"){_FIELD_END}|[,;)}}]|\{{ *(?:$|}}|\\+[rn]|{_QUOTE})|[A-Z]\w*[(\[]|(?<==)\w[\w.]*[(\[]",
    re.ASCII,
)

# Each of these shows a request or a response, and holds one of `_HINTS`.
_MODEL_RECORD = re.compile(
    rf"role{_IS}{_QUOTE}(?:user|assistant|system|developer|tool|model)\b"
    rf"|(?:choices|candidates){_IS}\[|messages{_IS}\[(?:$|\{{{_QUOTE}content)|Message\(content="
    rf"|model{_IS}{_QUOTE}[\w./-]{{0,40}}?(?i:gpt|claude|gemini|llama|mistral|qwen|deepseek)"
    rf"|[Pp]rompt{_IS}|completion{_IS}{_QUOTE}|gen_ai\.(?:prompt|completion|input|output)"
    r"|prompt_token_ids|text_(?:in|out)put|generated_text"
    r"|(?:finish|stop|done)_reason|max_(?:new_|output_|completion_)?tokens|n_predict|id_slot"
    r"|ReqInput\(|meta_info|Generated response|text_generation_router|text-embedding"
    r"|/v1/(?:chat/completions|completions|embeddings|responses|rerank)"
    r"|content_block_delta|output_text\.d"
    rf"|created_at{_IS}{_QUOTE}[^\"']{{10,40}}{_QUOTE}, ?{_QUOTE}response"
    r'|\.go:\d+ msg=(?:(?:en|de)coded |"[^"]{0,24}(?:parser (?:in|out)put|event content))'
)
_HINTS = (
    *("rompt", "ROMPT", "ompletion", "enerated", "_token", " token", "_reason", "_content"),
    *("role", "choices", "candidates", "messages", "Message(", "text_", "_text", "text-emb"),
    *("n_predict", "id_slot", "ReqInput", "meta_info", "/v1/", "_delta", "created_at", ".go:"),
    *("with format", "gen_ai.", "提示词", "TEXT_"),
    *("model=", "model:", "model'", 'model"', "model\\"),
)
_WORD_BEFORE = re.compile("[a-z].?$")
_LONGEST_TGI_TEXT = 1 << 16  # In JSON, its name comes after the text.
_OLLAMA_PAIR = re.compile(r"\.go:\d+ msg=")


def may_hold_prompt(text: str) -> bool:
    """A quick test: if False, the text has neither a prompt's own key nor a model's record."""
    return any(map(text.__contains__, _HINTS))


def is_model_record(line: str) -> bool:
    """Whether the line is part of a request to a language model, or of its response."""
    return bool(_MODEL_RECORD.search(line))


@lru_cache(maxsize=1024)
def is_prompt_key(name: str, *, in_model_record: bool = True) -> bool:
    """Whether a text under this key is a prompt or an answer."""
    line = f'{name[-80:]}: "'
    found = openings(line, 0, len(line), in_model_record=in_model_record)
    return any(opening.start == len(line) for opening in found)


def openings(line: str, start: int, limit: int, *, in_model_record: bool) -> Iterator[Opening]:
    """The values whose keys start between `start` and `limit`."""
    for key in _KEY.finditer(line, start):
        if key.start() >= limit:
            return
        if (in_model_record or not key["common"]) and (
            opening := _opening(line, key, in_model_record)
        ):
            yield opening


def _opening(line: str, key: re.Match[str], in_model_record: bool) -> Opening | None:
    start = key.end()
    if key["token"] or key["answer"]:
        return Opening(Notation.LINE if key["token"] else Notation.TEXT, start)
    # Text Generation Inference prints both as they are.
    if key[0] in ("Input: ", "Output: ") and _is_from_tgi(line, start):
        return Opening(Notation.TEXT, start)
    # Triton's tensors of text are under `data`, but so are lists of models and of embeddings.
    if key["common"] == "data" and not _STRINGS.match(line, start):
        return None
    if not key["quote"] and line.startswith(('"""', "'''"), start):
        return Opening(Notation.TEXT, start)
    if string := _STRING.match(line, start):
        is_count = "tokens" in key[0].lower()  # Only a list holds the tokens themselves.
        return None if is_count else Opening(Notation.STRING, string.end(), string["quote"])
    if items := _LIST.match(line, start):
        return Opening(Notation.LIST, items.end(), key["quote"] or "")
    if not _may_lack_quotes(line, key, in_model_record) or _NO_TEXT.match(line, start):
        return None
    if key["sign"] != "=":
        return Opening(Notation.TEXT, start)
    is_in_url = line.endswith(("?", "&"), 0, key.start())
    return Opening(Notation.PARAMETER if is_in_url else Notation.PAIR, start)


def _is_from_tgi(line: str, place: int) -> bool:
    return line.find("text_generation_router", max(place - 512, 0), place + _LONGEST_TGI_TEXT) >= 0


def _may_lack_quotes(line: str, key: re.Match[str], in_model_record: bool) -> bool:
    """Whether words with no quotes around them are a text under this key."""
    if key["quote"]:
        return False
    before = line[max(key.start() - 512, 0) : key.start()]
    if (key["own"] or "").lower() == "completion":  # A job has one too.
        return in_model_record or (key["sign"] == ":" and not _WORD_BEFORE.search(before[-2:]))
    # Ollama's logger quotes only the values that need it.
    is_pair = key["common"] in ("content", "string", "thinking") and _OLLAMA_PAIR.search(before)
    return bool(key["text"] or is_pair)
