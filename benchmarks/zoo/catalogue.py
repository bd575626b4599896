"""The zoo's models: what each is, who exports it, and shapes that it runs with.

The exporters and the runner live in different environments, so this needs only the standard
library.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Axis = int | tuple[int, int, int]  # A fixed size, or the smallest, usual and largest.

_BATCH = (1, 2, 4)
_TOKENS = (2, 32, 128)
_STEPS = (2, 16, 64)
_SIDE = (224, 256, 320)
_PAST = (0, 16, 64)
_PAST_AND_TOKENS = tuple(past + new for past, new in zip(_PAST, _TOKENS, strict=True))

PRETRAINED = "pretrained"
_TRAINED = "trained briefly"
_SETTLED = "random, norms settled"


@dataclass(frozen=True)
class ZooModel:
    name: str
    kind: str
    exporter: str
    weights: str
    writer: str  # MODULE.FUNCTION under exporters/, which takes the path of model.onnx.
    # A profile for plain TensorRT-RTX, by a pattern of input names. trtguard never sees it.
    shapes: Mapping[str, Sequence[Axis]] = field(default_factory=dict)
    values: Mapping[str, Sequence[int]] = field(default_factory=dict)  # Of its shape tensors.

    def path(self, zoo: Path) -> Path:
        return zoo / self.name / "model.onnx"


# fmt: off
MODELS = (
    ZooModel("resnet18", "classifier", "TorchScript", PRETRAINED,
             "vision.resnet18", {"*": (_BATCH, 3, 224, 224)}),
    ZooModel("mobilenetv3", "classifier", "dynamo", PRETRAINED,
             "vision.mobilenet", {"*": (_BATCH, 3, 224, 224)}),
    ZooModel("resnet18-uint8", "classifier, uint8 channels-last", "TorchScript", PRETRAINED,
             "vision.resnet18_uint8", {"*": (_BATCH, 224, 224, 3)}),
    ZooModel("mnist", "classifier, opset 7", "CNTK", PRETRAINED, "public.mnist"),
    ZooModel("yolov8n", "detector, raw head", "Ultralytics", _TRAINED, "yolo.raw"),
    ZooModel("yolov8n-dynamic", "detector, raw head, open size", "Ultralytics", _TRAINED,
             "yolo.dynamic", {"*": (_BATCH, 3, _SIDE, _SIDE)}),
    ZooModel("yolov8n-nms", "detector with NMS", "Ultralytics", _TRAINED, "yolo.with_nms"),
    ZooModel("yolo26n", "detector, end-to-end head", "Ultralytics", _TRAINED, "yolo.end_to_end"),
    ZooModel("yolov8n-topk", "detector, RT-DETR's TopK head", "TorchScript", _TRAINED,
             "yolo.top_k_head", {"images": (_BATCH, 3, 256, 256), "orig_*": (_BATCH, 2)}),
    ZooModel("rtdetr-n", "detector, RT-DETR decoder", "Ultralytics", _SETTLED, "yolo.rtdetr"),
    ZooModel("detr", "detector", "optimum", PRETRAINED,
             "hub.detr", {"pixel_values": (_BATCH, 3, _SIDE, _SIDE)}),
    ZooModel("ultraface", "detector, opset 9", "TorchScript", PRETRAINED, "public.ultraface"),
    ZooModel("ssdlite", "detector, six raw levels", "TorchScript", _SETTLED,
             "vision.ssdlite", {"*": (_BATCH, 3, 320, 320)}),
    ZooModel("yolov8n-seg", "instance masks", "Ultralytics", _TRAINED, "yolo.segmenter"),
    ZooModel("unet-2d", "2-D segmentation", "MONAI, dynamo", _TRAINED,
             "medical.unet_2d", {"*": (_BATCH, 1, 128, 128)}),
    ZooModel("unet-3d", "3-D segmentation", "MONAI, TorchScript", _TRAINED,
             "medical.unet_3d", {"*": (_BATCH, 1, 48, 48, 48)}),
    ZooModel("ppocr-det", "OCR detector", "Paddle2ONNX", PRETRAINED,
             "public.ppocr_detector", {"x": (_BATCH, 3, _SIDE, _SIDE)}),
    ZooModel("ppocr-rec", "OCR recogniser, open width", "Paddle2ONNX", PRETRAINED,
             "public.ppocr_recogniser", {"x": (_BATCH, 3, 48, (48, 320, 640))}),
    ZooModel("ppocr-cls", "OCR line direction", "Paddle2ONNX", PRETRAINED,
             "public.ppocr_direction", {"x": (_BATCH, 3, 48, 192)}),
    ZooModel("wav2vec2", "speech, waveform", "optimum", PRETRAINED,
             "hub.wav2vec2", {"*": (_BATCH, (8000, 32000, 80000))}),
    ZooModel("whisper-encoder", "speech, log-mel", "optimum", PRETRAINED,
             "hub.whisper_encoder", {"*": (_BATCH, 80, 3000)}),
    ZooModel("whisper-decoder", "speech decoder", "optimum", PRETRAINED, "hub.whisper_decoder",
             {"input_ids": (_BATCH, _TOKENS), "encoder_*": (_BATCH, 1500, 384)}),
    ZooModel("silero-vad", "speech, state and branches", "spox", PRETRAINED,
             "public.silero", {"input": (_BATCH, 576), "state": (2, _BATCH, 128)},
             values={"sr": (16000,)}),
    ZooModel("silero-vad-frames", "speech, state, no batch", "TorchScript", PRETRAINED,
             "public.silero_frames", {"input": (_STEPS, 576)}),
    ZooModel("basic-pitch", "music, waveform", "tf2onnx", PRETRAINED,
             "public.basic_pitch", {"*": (_BATCH, 43844, 1)}),
    ZooModel("minilm", "text encoder", "optimum", PRETRAINED,
             "hub.minilm", {"*": (_BATCH, _TOKENS)}),
    ZooModel("reranker", "text pair scorer", "dynamo", PRETRAINED,
             "hub.reranker", {"*": (_BATCH, _TOKENS)}),
    ZooModel("distilbert-ner", "token classifier", "optimum", PRETRAINED,
             "hub.tagger", {"*": (_BATCH, _TOKENS)}),
    ZooModel("distilbert-squad", "question answerer", "optimum", PRETRAINED,
             "hub.answerer", {"*": (_BATCH, _TOKENS)}),
    ZooModel("distilgpt2", "decoder with its cache", "optimum", PRETRAINED,
             "hub.distilgpt2", {"past_*": (_BATCH, 12, _PAST, 64), "*_ids": (_BATCH, _TOKENS),
                                "attention_mask": (_BATCH, _PAST_AND_TOKENS)}),
    ZooModel("lstm", "recurrent, sequence output unused", "TorchScript", _TRAINED,
             "recurrent.classifier", {"x": (_BATCH, _STEPS, 16)}),
    ZooModel("lstm-state", "recurrent, state inputs", "TorchScript", _TRAINED,
             "recurrent.stateful", {"x": (_BATCH, 10, 16), "?0": (1, _BATCH, 32)}),
    ZooModel("gru-time-major", "recurrent, time-major", "TorchScript", _TRAINED,
             "recurrent.time_major", {"x": (_STEPS, _BATCH, 16)}),
    ZooModel("lstm-dynamo", "recurrent, forecaster", "dynamo", _TRAINED,
             "recurrent.forecaster", {"x": (_BATCH, 24, 16)}),
    ZooModel("recommender", "recommender", "dynamo", _TRAINED,
             "tabular.recommender", {"*_id": (_BATCH,), "dense": (_BATCH, 8)}),
    ZooModel("skl-logistic", "Scaler and linear classifier", "skl2onnx", "fitted",
             "tabular.logistic", {"X": (_BATCH, 13)}),
    ZooModel("skl-zipmap", "the same, with the default ZipMap", "skl2onnx", "fitted",
             "tabular.logistic_with_zipmap", {"X": (_BATCH, 13)}),
    ZooModel("skl-ridge", "Scaler and linear regressor", "skl2onnx", "fitted",
             "tabular.ridge", {"X": (_BATCH, 13)}),
    ZooModel("skl-mlp", "Scaler and perceptron", "skl2onnx", "fitted",
             "tabular.perceptron", {"X": (_BATCH, 64)}),
)
# fmt: on

NAMES = tuple(model.name for model in MODELS)


def chosen(names: Sequence[str] | None) -> list[ZooModel]:
    """The named models in the order given, or all of them."""
    return [MODELS[NAMES.index(name)] for name in names or NAMES]
