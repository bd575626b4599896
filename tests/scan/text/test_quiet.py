"""Clean ML data gives no finding."""

import base64
import random
import uuid

import pytest

from trtguard.formats.items import TextKind
from trtguard.scan.detectors.text.tagger import models

CLEAN = """\
0 0.4111111111111111 0.5 0.1 0.1
P3 C5 backbone.layer1.0.conv1.weight /model.22/dfl/conv/Conv_output_0 onnx::MatMul_1234
roberta.embeddings.word_embeddings.weight albert.embeddings.LayerNorm.bias mimi.downsample.weight
TensorRT 8.6.1.6, cuDNN 9.1.0.70, nvidia-cublas-cu12==12.1.3.1, driver 535.104.05
opencv-python 4.10.0.84 and onnxruntime-gpu-1.16.3.0
ILSVRC2012_val_00000293.JPEG COCO_val2014_000000391895.jpg n01440764_10026.JPEG
2026-03-01T12:30:45.123456Z 1767225600 1767225600123 1767225600123456789
127.0.0.1:8000 10.0.3.7 192.168.1.20 0.0.0.0 ::1 fe80::1ff:fe23:4567:890a 8.8.8.8
/home/runner/work/app /root/.cache /home/ubuntu/data C:\\Users\\Public /home/user/x
git@github.com:org/repo.git logo@2x.png mAP@0.5 recall@10 actions/checkout@v4
workspace 17179869184 bytes, 13958643712 free
optimizer: Adam, init: Xavier, loss: Huber, scheduler: CosineAnnealingLR
We train with Adam and use He initialization, as Bert does.
The Kaplan-Meier curve and the Mann-Whitney test show no effect of Parkinson's disease.
Granny Smith, Jack Russell terrier, Gordon setter, Walker hound, Saint Bernard, Great Dane
bullfrog, Rana catesbeiana; chambered nautilus, pearly nautilus, nautilus
Harris, Moreno and Webb opened an office in Leeds.
She works at Harris-Webb
Williams-Clark
stack_size: 0 affinity_str: sshd(pam_unix)[19939] [0701/114930:INFO] blk_-5195120009388265
Die Nacht in der Wohnung war für den Vogel nicht leicht, und das Ding ist kaputt.
We moved from Florence to Charlotte in May.
elif isinstance(node, Tuple): self.full_name = full_name
max_length=512 num_beams=4 pad_token_id=0 eos_token=</s> password=None api_key=${API_KEY}
lat=12.345 ms, p99 latency 45.678 ms
Epoch 12/100 loss 0.2345 acc 0.9123 lr 1e-4 step 123456789 +0.0123 elapsed 01:23:45
1920x1080 [1, 3, 224, 224] 100 200 3000 4000
101 2023 5375 2614 2602 2723 27 102
3 street signs and 2 road cones, 4 Wheel Drive
ISBN 978-0-306-40615-7, EAN 4006381333931, order 2024-0001-2345
Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.6.99.71
这张图片的高度不够，请检查配置文件中的路径是否正确。
模型在验证集上的准确率为0.93，周五发布新版本，共三张小图。
黄金 白云 王国 高铁 马路 张开 李子 杨梅 林地 金鱼
患者主诉头痛三天，医生建议休息。客户满意度高，用户体验良好。
地铁2号线，人民路附近，姓名：无
"""

COCO = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire
hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra,
giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite,
wine glass, cup, fork, banana, broccoli, hot dog, pizza, donut, couch, potted plant, tv, laptop,
mouse, remote, keyboard, cell phone, microwave, teddy bear, hair drier, toothbrush"""
LOOKALIKES = """robin, jay, drake, daisy, tabby, Granny Smith, Shih-Tzu, Dandie Dinmont, Kerry blue
terrier, Gordon setter, Walker hound, Bernese mountain dog, Doberman, Gila monster, three-toed
sloth, Model T, jean, jersey, Loafer, huevos rancheros, foie gras, pad thai, creme brulee, baklava,
Shiba Inu, Maine Coon, Lhasa apso"""


@pytest.mark.parametrize("line", CLEAN.splitlines())
def test_a_line_of_clean_data_is_quiet(found, line):
    assert found(line) == []


@pytest.mark.parametrize("header", ["", "name", "names", "label", "id2label"])
@pytest.mark.parametrize("spell", [str, str.lower, str.title, lambda s: s.replace(" ", "_")])
@pytest.mark.parametrize("classes", [COCO, LOOKALIKES], ids=["coco", "lookalikes"])
def test_a_class_list_is_quiet(found, classes, spell, header):
    names = [spell(name) for name in " ".join(classes.split()).split(", ")]
    assert found(names, context=header) == []
    assert found("\n".join(names), context=header) == []
    assert found(str(dict(enumerate(names))), context=header) == []


def test_a_numbered_list_of_road_signs_holds_no_address(found):
    signs = "21 Double curve\n22 Bumpy road\n23 Slippery road\n24 Narrows\n25 Bike Lane\n26 Signals"
    assert found(signs) == found(signs.splitlines()) == []
    assert len(found("12 Baker Street\n13 Baker Street\n14 Baker Street")) == 3


def test_a_person_in_a_class_list_is_found(found):
    names = [*COCO.split(", "), "Marta Vogel"]
    assert found(names, context="names") == [("PERSON", "Marta Vogel")]


def test_a_photo_id_with_its_key_is_no_phone_number(found):
    assert found(["15041216444_004335335f.jpg", "13912345678_0123456789.jpg"]) == []
    assert found(["13912345678_1767225600.jpg"]) == [("PHONE_NUMBER", "13912345678")]


MACHINE_MADE = {
    "floats": lambda draw: repr(draw.gauss(0, 1) * 10 ** draw.randrange(-5, 9)),
    "uuids": lambda draw: str(uuid.UUID(int=draw.getrandbits(128), version=4)),
    "digests": lambda draw: draw.randbytes(32).hex(),
    "short digests": lambda draw: draw.randbytes(6).hex(),
    "base64": lambda draw: base64.b64encode(draw.randbytes(48)).decode(),
    "url-safe base64": lambda draw: base64.urlsafe_b64encode(draw.randbytes(32)).decode(),
    "64-bit ids": lambda draw: str(draw.getrandbits(63)),
    "16-digit ids": lambda draw: str(draw.randrange(10**15, 10**16)),
    "11-digit ids": lambda draw: str(draw.randrange(10**10, 10**11)),
    "epoch seconds": lambda draw: str(draw.randrange(1_300_000_000, 1_900_000_000)),
    "epoch microseconds": lambda draw: str(draw.randrange(13 * 10**14, 19 * 10**14)),
    "versions": lambda draw: ".".join(str(draw.randrange(13)) for _ in range(4)),
    "token ids": lambda draw: " ".join(str(draw.randrange(30_000)) for _ in range(20)),
    "boxes": lambda draw: " ".join(str(draw.randrange(4000)) for _ in range(4)),
    "flickr files": lambda draw: f"{draw.randrange(10**9, 10**11)}_{draw.randbytes(5).hex()}.jpg",
}


@pytest.mark.parametrize("kind", MACHINE_MADE)
def test_machine_made_values_are_quiet(found, kind):
    draw = random.Random(0)
    values = [MACHINE_MADE[kind](draw) for _ in range(1500)]
    assert found(values, context="value") == []
    assert found("\n".join(values)) == []


@pytest.mark.parametrize("kind", [TextKind.VOCABULARY, TextKind.PROSE])
def test_a_real_vocabulary_is_quiet(found, kind):
    pieces = models.prepared("pieces", offline=False).decode().split("\n")[:30_000]
    assert found("\n".join(piece.lstrip("▁") for piece in pieces), kind=kind) == []


def test_a_vocabulary_is_exempt_from_the_name_rules_only(found):
    tokens = "Marta Vogel\nbob@example.com"
    assert found(tokens, kind=TextKind.VOCABULARY) == [("EMAIL_ADDRESS", "bob@example.com")]
