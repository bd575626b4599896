"""Pretrained transformers from the Hugging Face hub, with their configuration and tokenizer."""

from pathlib import Path

from optimum.exporters.onnx import main_export
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.zoo.exporters.common import export_dynamo

REVISIONS = {
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "distilbert/distilbert-base-cased-distilled-squad": "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "dslim/distilbert-NER": "dfa2838a127384aabb82ed7719e16dab84c42a2a",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


def _optimum(repository: str, task: str, path: Path) -> None:
    """What `optimum-cli export onnx --model REPOSITORY --task TASK` writes."""
    main_export(
        repository,
        path.parent,
        task,
        revision=REVISIONS[repository],
        framework="pt",
        library_name="transformers",
        do_validation=False,
    )


def detr(path: Path) -> None:
    _optimum("facebook/detr-resnet-50", "object-detection", path)


def distilgpt2(path: Path) -> None:
    _optimum("distilbert/distilgpt2", "text-generation-with-past", path)


def minilm(path: Path) -> None:
    _optimum("sentence-transformers/all-MiniLM-L6-v2", "feature-extraction", path)


def tagger(path: Path) -> None:
    _optimum("dslim/distilbert-NER", "token-classification", path)


def wav2vec2(path: Path) -> None:
    _optimum("facebook/wav2vec2-base-960h", "automatic-speech-recognition", path)


def answerer(path: Path) -> None:
    _optimum("distilbert/distilbert-base-cased-distilled-squad", "question-answering", path)


def _whisper(path: Path, kept: str, dropped: str) -> None:
    _optimum("openai/whisper-tiny", "automatic-speech-recognition", path)
    path.with_name(f"{kept}_model.onnx").rename(path)
    path.with_name(f"{dropped}_model.onnx").unlink()


def whisper_encoder(path: Path) -> None:
    _whisper(path, "encoder", "decoder")


def whisper_decoder(path: Path) -> None:
    _whisper(path, "decoder", "encoder")


def reranker(path: Path) -> None:
    repository = "cross-encoder/ms-marco-MiniLM-L6-v2"
    revision = REVISIONS[repository]
    model = AutoModelForSequenceClassification.from_pretrained(repository, revision=revision)
    tokenizer = AutoTokenizer.from_pretrained(repository, revision=revision)
    questions, answers = ["What is tea?", "Why?"], ["A drink.", "It is brewed from leaves."]
    batch = tokenizer(questions, answers, padding=True, return_tensors="pt")
    inputs = {name: batch[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    export_dynamo(model, inputs, ["logits"], path, axes=("batch", "sequence"))
    model.config.save_pretrained(path.parent)
    tokenizer.save_pretrained(path.parent)
