"""A BERT-like tokenizer.json for a given vocabulary."""

import json
from pathlib import Path


def write_tokenizer(path, pieces, *, lowercase):
    ids = {piece: index for index, piece in enumerate(pieces)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    normalizer = {"type": "BertNormalizer", "strip_accents": None}
    normalizer |= dict.fromkeys(("clean_text", "handle_chinese_chars", "lowercase"), True)
    document = {
        "version": "1.0",
        "added_tokens": [
            {"id": ids[piece], "content": piece, "special": True, **flags}
            for piece in ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
        ],
        "normalizer": normalizer if lowercase else None,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", ids["[CLS]"]],
            "sep": ["[SEP]", ids["[SEP]"]],
        },
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    }
    Path(path).write_text(json.dumps(document))
    return Path(path)
