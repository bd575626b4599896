"""Labels, headers and titles in the EU's languages and Chinese, and identifiers in any spelling."""

import re
import unicodedata

import pytest

from tests.support.detectors import in_file
from tests.support.scrubbers import scrubber
from trtguard.formats.items import TextKind
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.matching import RuleSet, matches

LABELLED = """\
PERSON Kunde: «Obermeier», Status: offen
PERSON Nom du patient : «Lebrun»
PERSON Apellidos: «Quiroga de la Vega». Edad: 70
PERSON Nazwisko: «Wrzesień»
PERSON achternaam=«van der Plas»
PERSON Επώνυμο: «Καραλής»
PERSON Frau «Obermeier» klagt über Schmerzen.
PERSON Rendez-vous avec Mme «Lebrun» demain.
PERSON Visita della dott.ssa «Ferraro» alle nove.
RECORD_NUMBER Fallnummer: «20231177»
RECORD_NUMBER Pat.-Nr. «448120»
RECORD_NUMBER NHC: «4471902» NASS: -
RECORD_NUMBER Nº de historia clínica: «44/71902»
RECORD_NUMBER Dossier n° «2023-4471»
RECORD_NUMBER N° de séjour : «7741902»
RECORD_NUMBER cartella clinica n. «2023/4471»
RECORD_NUMBER Patiëntnummer «4471902»
RECORD_NUMBER Nr historii choroby: «4471/2023»
RECORD_NUMBER **Prontuário:** «447190»
RECORD_NUMBER Episodio: «4471902»
RECORD_NUMBER mrn: «ab-447190»
RECORD_NUMBER 病理号：«B2304471»
ID_NUMBER Numer paszportu: «EB1234567»
ID_NUMBER Passeport n° «12AB34567»
ID_NUMBER Αριθμός ταυτότητας: «ΦΞ 447190»
ID_NUMBER dowód seria «ABC nr 447190»
DATE_OF_BIRTH Né(e) le : «08/03/1979»
DATE_OF_BIRTH Data urodzenia: «1979-03-08»
DATE_OF_BIRTH née le «1er août 1979»
DATE_OF_BIRTH nato a Bari il «8 marzo 1979»
DATE_OF_BIRTH nacida el «8 de marzo de 1979»
DATE_OF_BIRTH Geb.-Datum (TT.MM.JJJJ): «08.03.1979»
DATE_OF_BIRTH Datum narození: «8. 3. 1979»
PHONE_NUMBER Tfno. de contacto: «612345987»
PHONE_NUMBER puhelin «0401234987»
PHONE_NUMBER 电话«一三八〇〇一三八九七六»
ES_NIF «48219377s»
ES_NIE «Х1234567L»
IT_FISCAL_CODE «rssmra85t10a562s»
IBAN_CODE «de47500105170648211937»
CN_LICENSE_PLATE «京a12345»
MRZ «P<D<<BRANDVOLD<<TOVE<MARIE<<<<<<<<<<<<<<<<<<»
MRZ «BRANDVOLD<<TOVE<MARIE<<<<<<<<<»
MRZ «P<NORBRANDV0LD << TOVE<MARIE<<K<<KK<<<<»
MRZ «p<norbrandvold<<tove<<<<<<<<<<<<<<<<»
MRZ «PONORBRANDVOLD<<TOVE<MARIE<<<<<<<<<<<<<<<<<<»
MRZ «I<UTOD231458907<<<<<<<<<<<<<<<»
MRZ «74O8122F12O4159UTO<<<<<<<<<<<6»
"""
QUIET = """\
Danach hatte die Frau Schmerzen im Knie.
Herr Präsident, meine Damen und Herren!
Kreatinin 1,5 mg/dl. Danach stabil.
Iglesia de Nuestra Señora de Guadalupe
Customer: Hello
Kunde: Nordwind GmbH
Patient: Besser\\nArzt: Gut\\nPatient: Ich habe aber noch Husten
Número de pacientes: 12500
Historia clínica: 12/03/2019
nss-3.28.4 col_no=1234
WJRhjAHg1KGVanU2Z1EOK6nssU/4a7b1c9 WJRhjAHg1KGVanU2Z1EOK6cni/44719+Qx
it took 48219377s, then 48219123s and 3712s
a3f09c1be 12345617e 77b0e4d21
std::cout<<WIDTH<<HEIGHT<<std::endl; kernel<<<GRID, BLOCK>>>(x); MASK<<SHIFT
<<<<<<< HEAD
一二三四五六七八九
"""


def without_accents(text):
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


@pytest.mark.parametrize("line", LABELLED.splitlines())
def test_a_value_is_found_whole(found, line):
    rule, marked = line.split(" ", 1)
    assert found(re.sub("[«»]", "", marked)) == [(rule, re.search("«(.*)»", marked)[1])]


@pytest.mark.parametrize("line", QUIET.splitlines())
def test_no_pattern_takes_a_lookalike(line):
    rules = RuleSet([rule for rule in TEXT_RULES if rule.default], trust_cache=True)
    (passage,) = rules.passages(line.replace("\\n", "\n"), "", TextKind.PROSE)
    assert [span for rule in rules.hinted(passage) for span in matches(rule, passage)] == []


@pytest.mark.parametrize(
    ("rule", "value", "headers"),
    [
        ("PERSON", "qwzx", "imię nazwisko prénom nom_du_patient förnamn příjmení name.first"),
        ("PERSON", "qwzx", "name[0].family Patientenname nombre_paciente sukunimi επώνυμο"),
        ("PERSON", "Qwzx", "paciente Kundin médecin pacjent"),
        ("DATE_OF_BIRTH", "08.03.1979", "dateDeNaissance f_nacimiento födelsedatum syntymäaika"),
        ("RECORD_NUMBER", "447190", "N°_dossier num_dossier id_paciente Fall-Nr. číslo_pojištěnce"),
        ("ID_NUMBER", "EB1234567", "paszport numéro_passeport cartão_de_cidadão"),
        ("PHONE_NUMBER", "61234598", "móvil Rufnummer komórka τηλέφωνο"),
    ],
)
def test_a_header_counts_in_any_case_and_without_accents(found, rule, value, headers):
    for header in headers.split():
        for spelling in (header, header.upper(), without_accents(header)):
            assert found([value], context=spelling) == [(rule, value)], spelling


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("paciente", ["P001", "P002", "17"]),
        ("paciente", ["Sí", "No"]),
        ("paciente", ["Crónico", "Agudo"] * 5),
        ("Kunde", ["Nordwind GmbH", "Privat"]),
        ("numero_pacientes", ["1250", "980"]),
        ("n_dossiers", ["1250", "980"]),
    ],
)
def test_ids_flags_categories_and_counts_are_quiet(header, values):
    table = "\n".join([f"{header},x", *(f"{value},1" for value in values)])
    assert in_file(table.encode(), "a.csv") == []


@pytest.mark.parametrize("header", ["imię;nazwisko", "nom;prénom", "Name;Vorname"])
def test_both_parts_of_a_name_are_found(header):
    hits = in_file(f"{header}\nqwzx;xzwq\nzzqx;xqzz\n".encode(), "a.csv")
    assert sorted(hit.value for hit in hits) == ["qwzx", "xqzz", "xzwq", "zzqx"]


def test_scrub_takes_any_labelled_code_from_a_note_about_a_person():
    rest = "Leukozyten: 12500 /µl. Datum: 12.03.2019. RR: 120/80 im Sitzen"
    note = f"geb. 08.03.1979. Vorgang: 77-41902. Befund-ID 8812.\n{rest}"
    copy = scrubber().scrub(note.encode(), "a.txt").decode()
    assert copy == f"geb. [REDACTED]. Vorgang: [REDACTED]. Befund-ID [REDACTED].\n{rest}"
    without_person = note.removeprefix("geb. 08.03.1979. ").encode()
    assert scrubber().scrub(without_person, "a.txt") == without_person
