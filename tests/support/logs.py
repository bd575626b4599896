"""Log lines for tests: dumps in every notation, harmless look-alikes, and whole seeded logs."""

import base64
import json

import numpy as np

_numbers = np.random.default_rng(6)
PICTURE = _numbers.random((1, 3, 8, 8), np.float32)
VECTOR = _numbers.normal(size=128)
VECTOR /= np.linalg.norm(VECTOR)
RAW = _numbers.bytes(600)
LOGCAT = "03-14 09:26:53.589  4821  4853 D Detector: "
_FLAT = str(_numbers.random(3000).round(6).tolist())
_BASE64 = base64.b64encode(RAW).decode()


def _each_line(prefix, lines):
    return "\n".join(prefix + line for line in lines)


def _hex_dump(data):
    rows = (data[start : start + 16] for start in range(0, len(data), 16))
    return "\n".join(
        f"{16 * n:08x}  {row.hex(' ')}  |{'.' * len(row)}|" for n, row in enumerate(rows)
    )


TENSORS = {
    "cut short": "Input tensor data: [0.12, 0.34, 0.56, ...] (共49152个数值)",
    "list": f"got {PICTURE.tolist()} back",
    "numpy str": f"x = {PICTURE}",
    "numpy repr": f"got {PICTURE!r} back",
    "numpy summary": f"x = {_numbers.random((1, 3, 64, 64))}",
    "numpy scalars": f"x = {list(PICTURE.ravel())}",
    "torch": "x = tensor([[[ 0.1234, -0.2345,  0.3456,  ...,  0.1000,  0.2000,  0.3000],\n"
    "         [ 1.1234, -1.2345,  1.3456,  ...,  1.1000,  1.2000,  1.3000]]], device='cuda:0')",
    "pixels": "pixels: [12, 13, 15, 200, 12, 11, 9, 8, 7]",
    "bare integers": "x " + " ".join(map(str, RAW[:100])),
    "bare floats": "x " + ",".join(f"{value:.3f}" for value in PICTURE.flat),
    "not finite": "x [" + "nan, 0.5, inf, -inf, " * 8 + "0.25]",
    "quoted numbers": f"x {[f'{value:.3f}' for value in PICTURE.flat]}",
    "one a line": "output:\n" + "\n".join(f"{value:.4f}" for value in PICTURE.flat),
    "indexed": "\n".join(f"output[{n}] = {value:.4f}" for n, value in enumerate(PICTURE.flat)),
    "protobuf": "contents {\n" + _each_line("  fp32_contents: ", map(str, PICTURE.flat)) + "\n}",
    "logcat rows": _each_line(LOGCAT, str(PICTURE).split("\n")),
    "logcat split": _each_line(LOGCAT, (_FLAT[n : n + 4000] for n in range(0, len(_FLAT), 4000))),
    "matrix": "m:\n" + "\n".join(" ".join(map(str, row)) for row in PICTURE[0, 0, :5]),
    "bars": "out: " + "|".join(map(str, PICTURE.flat)),
    "short hex": f"data=[{', '.join(map(hex, RAW))}]",
    "unclosed": "tensor: [" + "0.125, " * 50 + "0.5",
    "base64": f"frame={_BASE64} sent",
    "data URL": f"src data:image/png;base64,{_BASE64}",
    "wrapped base64": "frame:\n" + base64.encodebytes(RAW[:599]).decode().rstrip(),
    "hex": f"buffer {RAW.hex()}",
    "spaced hex": f"buffer {RAW.hex(' ')}",
    "hex dump": "buffer:\n" + _hex_dump(RAW[:592]),
    "bytes": f"body {RAW!r}",
}
EMBEDDINGS = {
    "cut short": "embedding: [0.23, -0.45, 0.67, ...]",
    "Chinese": "特征向量：[0.23, -0.45, 0.67, ...]",
    "unit vector": f"v={VECTOR.tolist()} n=3",
    "numpy": f"face_feature {VECTOR * 9}",
    "base64": f"embedding={_BASE64}",
}
BOXES = {
    "list": "face_box: [120, 80, 200, 180]",
    "tuple": "Face detected at (120, 80, 200, 180)",
    "bare": "box: 120,80,200,180",
    "Android": "boundingBox=Rect(120, 80 - 200, 180)",
    "keys": "face x=120 y=80 w=200 h=180",
    "rows": "detections: [[120.0, 80.0, 200.0, 180.0, 0.98, 0]]",
    "exact shares": "bbox [0.187512, 0.166731, 0.312544, 0.375021]",
    "landmarks": "landmarks: [(110, 120), (130, 140), (150, 160), (170, 180), (111, 112)]",
    "one point": "left_eye: (120, 80)",
    "Chinese": "人脸框: [120, 80, 200, 180]",
}
PATHS = [
    "/storage/emulated/0/DCIM/face.jpg",
    "content://media/external/images/media/1234",
    "https://cdn.example.org/u/1.webp?sig=abc&x=1",
    "uploads/42/a.png",
    "/scans/7.dcm.small.png",
    "/sdcard/My Photos/Holiday (1).JPG",
    r"D:\scans\CT 01\7.dcm",
    "/data/照片/一.png",
    "IMG_20240101_120000.jpg",
]
IDENTIFIERS = [
    ("mail ", "marta.vogel@example.org"),
    ("call ", "+44 20 7946 0958"),
    ("call ", "(415) 555-2671"),
    ("电话", "13800138000"),
    ("患者身份证号", "110105190001011231"),
    ("paid with ", "4111 1111 1111 1111"),
    ("refund to ", "DE89 3704 0044 0532 0130 00"),
    ("from ", "85.214.132.117"),
    ("ssn ", "219-09-9999"),
    ("password=", "hunter22"),
    ("patient_name: ", "Marta Vogel"),
    ("dob: ", "1980-02-03"),
    ("mrn=", "A123456"),
]
HARMLESS = [
    "Input tensor shape: [1, 128, 128, 3]",
    "input: [1, 3, 224, 224]",
    "face detector input [1, 128, 128, 3]",
    "output boxes: [1, 8400, 84]",
    "embedding: [1, 512]",
    "输入形状: [1, 128, 128, 3] 推理耗时: 23ms",
    "model v1.2.3 on TensorRT 8.6.1.6",
    f"latencies: {_numbers.random(50).round(2).tolist()}",
    "Input tensor stats: min=0.0 max=1.0 mean=0.45 std=0.2",
    "mean=[0.485, 0.456, 0.406] std=[0.229, 0.224, 0.225]",
    "input normalized to [-1.0, 1.0]",
    "top5: [281, 285, 282, 287, 728] scores: [0.9, 0.05, 0.02]",
    "face_box: [0.19, 0.17, 0.31, 0.38]",
    f"engine sha256:{RAW[:32].hex()} sha512 {RAW[:64].hex()}",
    "GET /static/logo.png from 10.0.3.7 took 3 ms",
    "accepts .jpg, *.png and image/webp",
    "[I] Latency: min = 1.2 ms, max = 3.4 ms, mean = 2 ms, percentile(99%) = 3 ms",
    "Set sm80_xmma_fprop_implicit_gemm_f16f16_f16f16_f16_nhwckrsc_nhwc_tilesize128x128x32_stage4",
    "/model/encoder/layers/0/attention/self/query/MatMul_output_0_QuantizeLinear/Conv",
    "wrote /mnt/data1/cache/current/part17/shard04/20250314/block7712048519304471826",
    "Float(150528,50176,224,1) -> Half(802816,1:8,7168,64)",
    "[INFO] [1705314225.123456] [node]: mobile 224x224 ready",
    "request 6fa459ea-ee8a-3ca4-894e-db77e160355e took 12.5 ms, 17179869184 bytes free",
    "Epoch 3: 100%|███| 50/50 [00:12<00:00, 4.1it/s, loss=0.3]",
]
DUMPS = [*TENSORS.values(), *EMBEDDINGS.values(), *BOXES.values()]
DIRTY = [*DUMPS, *(f"read {path} twice" for path in PATHS), *map("".join, IDENTIFIERS)]


def text_log(chance, lines=12):
    """A log with each message under a timestamp, and the lines of it that are harmless."""
    entries, harmless = [], []
    for count in range(lines):
        message = chance.choice(chance.choice([DIRTY, HARMLESS]))
        entries.append(f"2025-03-14 09:26:{count:02},589 INFO api: {message}\n")
        harmless += entries[-1:] if message in HARMLESS else []
    return "".join(entries), harmless


def json_record(chance):
    fields = {
        "ts": 1741944413.589,
        "msg": chance.choice(DIRTY + HARMLESS),
        "inner": json.dumps({"msg": chance.choice(DIRTY), "embedding": VECTOR[:9].tolist()}),
        "embedding": VECTOR.tolist(),
        "inputs": [{"shape": [1, 3, 8, 8], "data": PICTURE.tolist()}],
        "pair": [VECTOR[:20].tolist(), "and", PICTURE[0, 0].tolist()],
        "face_box": [120, 80, 200, 180],
        "box": {"x": 120, "y": 80, "w": 200, "h": 180},
        "path": chance.choice(PATHS),
        "phone": 13800138000,
        "phones": [13800138000, 13912345678],
        "latitude": 52.520008,
        "patient_name": 'Marta "M" Vogel',
        "username": "mv1980",
        "ok": True,
    }
    return {key: fields[key] for key in chance.sample(sorted(fields), chance.randint(1, 5))}


def json_line(chance):
    separators = chance.choice([(",", ":"), (", ", ": ")])
    record = json_record(chance)
    return json.dumps(record, ensure_ascii=chance.random() < 0.5, separators=separators) + "\n"
