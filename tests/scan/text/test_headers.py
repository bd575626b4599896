import random

import pytest
from faker import Faker


@pytest.mark.parametrize(
    ("header", "value", "rule"),
    [
        ("patient_name", "x7", "PERSON"),
        ("PatientName", "qwzx", "PERSON"),
        ("PATIENT NAME", "qwzx", "PERSON"),
        ("\ufeffPatient name (legal) ", "qwzx", "PERSON"),
        ("patients[0].lastName", "Table", "PERSON"),
        ("customer_full_name", "qwzx", "PERSON"),
        ("fname", "qwzx", "PERSON"),
        ("姓名", "甲乙", "PERSON"),
        ("患者姓名", "阿依古丽·买买提", "PERSON"),
        ("姓名 Name", "甲乙", "PERSON"),
        ("客户", "赵翀", "PERSON"),
        ("name", "Marta", "PERSON"),
        ("name", "张伟", "PERSON"),
        ("author", "Vogel", "PERSON"),
        ("username", "mv1984", "PERSON"),
        ("phone", "5550143", "PHONE_NUMBER"),
        ("手机号码", "138****8000", "PHONE_NUMBER"),
        ("E-Mail", "bob at example", "EMAIL_ADDRESS"),
        ("dob", "1984-03-12", "DATE_OF_BIRTH"),
        ("出生日期", "19840312", "DATE_OF_BIRTH"),
        ("MRN", "482913", "RECORD_NUMBER"),
        ("病历号", "A0012", "RECORD_NUMBER"),
        ("身份证号", "110105190001011232", "CN_RESIDENT_ID"),
        ("ssn", "536904399", "US_SSN"),
        ("card_number", "4111111111111112", "CREDIT_CARD"),
        ("address", "Old Mill, Upper Slaughter", "STREET_ADDRESS"),
        ("家庭住址", "幸福里三期", "STREET_ADDRESS"),
        ("latitude", "48.8583", "GPS_LOCATION"),
        ("ip", "8.6.1.6", "IP_ADDRESS"),
        ("db.password", "hunter2", "SECRET"),
    ],
)
def test_a_header_makes_a_finding_of_its_values(found, header, value, rule):
    assert found([value], context=header) == [(rule, value)]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("patient_name", ["ANONYMOUS", "N/A", "", "匿名", "Anonymized 12", "***"]),
        ("has_phone", ["5550143"]),
        ("phone", ["0", "1", "yes", "iPhone 15"]),
        ("first_name_length", ["5"]),
        ("email", ["spam", "ham"]),
        ("name", ["conv1", "resnet50", "images"]),
        ("model_name", ["Bert", "Marian", "Claude"]),
        ("layer_full_name", ["encoder.block"]),
        ("file_name", ["000001.jpg"]),
        ("class_name", ["robin", "jay", "daisy"]),
        ("city", ["Florence", "Charlotte", "Sofia", "Adelaide"]),
        ("author", ["Ultralytics"]),
        ("address", ["0x7f3a2c000000", "localhost:8000"]),
        ("lat", ["12", "15"]),
        ("version", ["81.2.69.142"]),
        ("columns.姓名.buckets", ["8"]),
        ("birth_year", ["1984"]),
        ("商品名称", ["黄金叶", "王老吉"]),
        ("name", ["猫", "金鱼", "马", "白鹭", "黄瓜"]),
    ],
)
def test_flags_counts_and_things_are_quiet_under_any_header(found, header, values):
    assert found(values, context=header) == []


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fi_FI", "zh_CN"])
@pytest.mark.parametrize("header", ["name", "col3"])
def test_a_column_of_people_is_found_by_its_values(found, locale, header):
    faker = Faker(locale)
    faker.seed_instance(0)
    people = {faker.name() for _ in range(40)}
    assert len(found([*people], context=header)) >= 0.9 * len(people)


def test_a_column_of_national_numbers_needs_no_header(found):
    faker = Faker("nl_NL")
    faker.seed_instance(0)
    numbers = [number for _ in range(30) if (number := faker.ssn()) > "02"]
    assert found(numbers, context="col3") == [("NL_BSN", number) for number in numbers]


def test_one_card_among_other_numbers_is_found(found):
    draw = random.Random(0)
    values = [*(str(draw.randrange(10**12)) for _ in range(500)), "4111111111111111"]
    assert ("CREDIT_CARD", "4111111111111111") in found(values, context="note")
