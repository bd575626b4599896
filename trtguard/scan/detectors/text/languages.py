"""The words that label personal data, language by language. `vocabulary` joins them for the rules.

Each entry is alternatives in lower case, with their accents, as a simple regular expression. A
space stands for any separator or none, so "date de naissance" covers `dateDeNaissance`. The
spellings without accents are derived. Do not put an accented letter in square brackets.
"""

from typing import NamedTuple


class Language(NamedTuple):
    people: str  # Roles that a person fills, and seldom a program or a company.
    roles: str  # Other roles of people.
    name: str  # Just "name", of a person or of a thing.
    person_name: str  # Labels of a person's name or of a part of it.
    birth_date: str
    record_number: str  # Labels that need no word for "number".
    document: str  # Identity documents and numbers.
    phone: str
    address: str
    patient: str  # As it is written next to "id" or a word for "number".
    number: str = ""  # Words for "number".
    of: str = ""  # What may join "name" or "number" to the noun after it.
    numbered: str = ""  # Nouns that make the label of a record number with a word for "number".
    born: str = ""  # What leads to a birth date in a sentence.
    files: str = ""  # Nouns that label a long number with just a colon.
    titles: str = ""  # What stands before a surname.
    doubtful_titles: str = (
        ""  # Titles that brands, places or jobs have too. Only `scrub` uses them.
    )
    not_names: str = ""  # Greetings, offices and categories, which follow roles and titles too.
    carriers: str = ""  # Users, devices and trips: what has a position that leads to a person.
    latitude: str = ""
    longitude: str = ""


ENGLISH = Language(
    people="patient|customer|employee|doctor|physician|nurse|surgeon|radiologist|cardholder"
    "|applicant|borrower|insured|passenger|guardian|mother|father|spouse|next of kin",
    roles="client|person|contact|author|owner|holder|beneficiary|student|teacher|guest|member"
    "|recipient|sender|buyer|payer|payee|driver|parent|annotator|reviewer|candidate|participant"
    "|manager|staff|speaker|photographer",
    name="name",
    person_name="(?:first|last|middle|given|family|maiden|sur|fore|legal|real|nick) name"
    "|name on card|next of kin",
    birth_date="date of birth|birth (?:date|day|time)|d o b",
    born="born",
    patient="patient",
    record_number="mrn|medical record|patient (?:identifier|number|no)"
    "|health (?:record|plan|insurance) (?:id|number|no)"
    "|(?:accession|admission|chart|hospital|policy|claim|insurance|prescription|rx|customer|member"
    "|membership|employee|personnel|student|subscriber|loyalty card|medicaid|encounter|visit)"
    " (?:number|num|no)|(?:member|subscriber|employee|insurance|medicaid) id",
    document="passport|driv(?:er's?|ing) licen[cs]e|national (?:id|identity|identification)"
    "|(?:id|identity) card|(?:identity|personal identification) (?:number|no)|tax (?:payer )?id"
    "|residence permit",
    phone="(?:tele|cell|mobile|home|work) phone|phone|tel|mobile|fax|landline|msisdn|whats app"
    "|(?:contact|cell) (?:number|no)",
    address="address|addr|street",
    not_names="hi|hello|hey|good|thanks?|please|sorry|yes|no|ok|okay|sure|bye|i|the|male|female"
    "|adult|child|new|existing|returning|regular|other|all|total|inpatient|outpatient|control"
    "|healthy|normal|stable|self|private|business|corporate|consumer|retail|active|inactive",
    doubtful_titles="mrs?|ms|miss|dr|prof",
    carriers="user|person|people|subject|participant|member|client|rider|driver|courier|athlete"
    "|device|imei|imsi|handset|phone|tracker|wearable|vehicle|car|taxi|cab|bike|scooter|vin"
    "|trip|ride|journey|commute|trajectory|workout|pick up|drop off|check in|home",
    latitude="latitude",
    longitude="longitude",
)

GERMAN = Language(
    people="patient(?:in)?|kunde|kundin|mitarbeiter(?:in)?|arzt|ärztin|hausarzt|versicherter?"
    "|antragsteller(?:in)?|kontoinhaber(?:in)?|ansprechpartner(?:in)?|fahrgast|schüler(?:in)?",
    roles="empfänger|absender|fahrer|mitglied|inhaber|teilnehmer|verfasser|benutzer|mieter",
    name="name",
    of="des|der",
    person_name="(?:vor|nach|zu|familien|geburts|mädchen|ruf) namen?"
    "|(?:patienten|kunden|mitarbeiter|arzt|versicherten) name",
    birth_date="geburts (?:datum|tag)|geb dat(?:um)?",
    born="geboren|geb",
    patient="patienten|pat",
    number="nummer|nr",
    numbered="fall|aufnahme|akten|kunden|mitglieds|personal|versicherungs|versicherten|policen"
    "|matrikel|befund|behandlungs|versicherungsschein",
    record_number="fall id|aufnahmezahl",
    document="reisepass|pass (?:nummer|nr)|personalausweis|ausweis (?:nummer|nr)|aufenthaltstitel"
    "|führerschein|sozialversicherungs (?:nummer|nr)|ahv (?:nummer|nr)",
    phone="telefon(?: nummer)?|handy(?: nummer)?|rufnummer|mobil(?: nummer|funk)?|festnetz|telefax",
    address="adresse|anschrift|wohnanschrift|wohnadresse|lieferadresse|rechnungsadresse|straße",
    files="fall|akte",
    titles="herrn?|frau|dr med",
    not_names="hallo|gut(?:en?)?|danke|vielen|ja|nein|bitte|ich|männlich|weiblich|neu|privat|stationär"
    "|ambulant|präsident(?:in)?|vorsitzender?|minister(?:in)?|kolleg(?:e|in)|kommissar(?:in)?"
    "|doktor|professor(?:in)?|der|die|das",
    carriers="nutzer|benutzer|fahrer|gerät|geräte|fahrzeug|fahrt",
    latitude="breitengrad",
    longitude="längengrad",
)

FRENCH = Language(
    people="patiente?|médecin(?: traitant)?|salariée?|employée|assurée?|passager|infirmière"
    "|élève|praticien",
    roles="cliente?|titulaire|bénéficiaire|destinataire|expéditeur|auteur|conducteur|adhérent",
    name="nom",
    of="de|du|de la|d'|de l'",
    person_name="prénoms?|nom (?:de famille|de naissance|de jeune fille|d'usage|usuel|marital)"
    "|nom (?:du )?client",
    birth_date="date (?:de )?naissance|ddn",
    born=r"née? le|née? à|né\(e\) le",
    patient="patient",
    number="numéro|num|no|n°|n",
    numbered="dossier(?: patient| médical)?|séjour|hospitalisation|admission|assurée?|adhérent"
    "|client|police|matricule|étudiant|venue",
    record_number="ipp|rpps|adeli|matricule|dossier médical|identifiant (?:du )?patient",
    document="passeport|carte (?:nationale )?d'identité|cni|titre de séjour|permis de conduire"
    "|numéro fiscal|carte vitale",
    phone="téléphone|tél|portable|télécopie|gsm",
    address="adresse(?: postale)?|domicile|rue",
    files="dossier|séjour",
    titles="monsieur|mademoiselle|mme|mlle|docteur",
    doubtful_titles="madame|pr",
    not_names="bonjour|bonsoir|merci|oui|non|je|homme|femme|nouveau|présidente?|ministre|maire"
    "|commissaire|le|la",
    carriers="utilisateur|conducteur|appareil|véhicule|trajet|domicile",
)

SPANISH = Language(
    people="paciente|cliente|médico|enfermera|empleado|asegurad[oa]|pasajero|alumn[oa]|solicitante",
    roles="titular|beneficiario|destinatario|remitente|autor|conductor|usuario|socio",
    name="nombre",
    of="de|del|de la",
    person_name="apellidos?(?: y nombre)?|nombre (?:de pila|completo)",
    birth_date="fecha (?:de )?nac(?:imiento)?|f (?:de )?nac(?:imiento)?",
    born="nacid[oa]|nació",
    patient="paciente",
    number="número|núm|nro|no|n°|n",
    numbered="historia|episodio|expediente|ingreso|afiliación|afiliado|asegurado|póliza"
    "|colegiad[oa]|socio|cliente|empleado",
    record_number="n h c|historia clínica|tarjeta sanitaria|nass|nuss|nss|nuhsa|colegiad[oa]"
    "|(?:no|n°|n o) (?:de )?(?:col|hist|h c|s s)",
    document="pasaporte|documento (?:nacional )?de identidad|cédula(?: de identidad)?"
    "|(?:carnet|carné|permiso|licencia) de conducir|seguridad social",
    phone="teléfonos?|teléf|telfs?|tfnos?|tlfno|tlfs?|móvil|celular",
    address="dirección|domicilio|calle",
    files="episodio|expediente|historia",
    titles="señora?|señorita|sra|srta|dra|dña",
    doubtful_titles="sr|don|doña",
    not_names="hola|buen[oa]s|gracias|sí|hombre|mujer|varón|masculino|femenino|nuevo|adulto|niñ[oa]"
    "|lactante|ambulatorio|president[ea]|ministr[oa]|comisari[oa]|directora?|el",
    carriers="usuario|conductor|dispositivo|vehículo|viaje|trayecto",
    latitude="latitud",
    longitude="longitud",
)

ITALIAN = Language(
    people="paziente|cliente|medico(?: curante)?|assistit[oa]|dipendente|assicurat[oa]|passeggero"
    "|richiedente|intestatario",
    roles="titolare|beneficiario|destinatario|mittente|autore|conducente|utente|studente",
    name="nome",
    of="di|del|della|dell'",
    person_name="cognome(?: e nome)?|nominativo",
    birth_date="data (?:di )?nascita",
    born="nat[oa] (?:il|a)",
    patient="paziente",
    number="numero|num|nr|no|n°|n|codice|cod",
    numbered="cartella|ricovero|accettazione|referto|pratica|polizza|assistito|matricola|tessera",
    record_number="cartella clinica|nosologico|tessera sanitaria|matricola|numero cliente",
    document="passaporto|carta d(?:i|') identità|documento d(?:i|') identità|permesso di soggiorno",
    phone="telefono|cellulare|recapito telefonico",
    address="indirizzo|residenza|domicilio",
    files="cartella|ricovero",
    titles="signora?|signorina|sig ra|dott ssa|dott|dottoressa|dottor",
    doubtful_titles="sig",
    not_names="ciao|buongiorno|buonasera|salve|grazie|uomo|donna|maschio|femmina|nuovo|sindaco|il",
    carriers="utente|conducente|dispositivo|veicolo|viaggio|tragitto",
    latitude="latitudine",
    longitude="longitudine",
)

DUTCH = Language(
    people="patiënte?|klant|medewerker|werknemer|huisarts|verzekerde|passagier|leerling|aanvrager"
    "|rekeninghouder|contactpersoon",
    roles="cliënt|ontvanger|afzender|bestuurder|gebruiker|deelnemer|eigenaar",
    name="naam",
    of="van|van de",
    person_name="(?:voor|achter|familie|meisjes|roep|geboorte|geslachts) naam|voornamen"
    "|voorletters",
    birth_date="geboorte (?:datum|dag)",
    born="geboren",
    patient="patiënt(?:en)?",
    number="nummer|nr",
    numbered="dossier|opname|cliënt|klant(?:en)?|polis|personeels|verzekerden|studenten|lid"
    "|ziekenhuis|big",
    record_number="agb code",
    document="paspoort|identiteits (?:kaart|bewijs)|rijbewijs|verblijfsvergunning",
    phone="telefoon(?: nummer)?|mobiel(?: nummer)?",
    address="adres|woonadres|postadres|straat(?: naam)?",
    files="opname",
    titles="meneer|mijnheer|mevrouw|dhr|mevr|de heer",
    doubtful_titles="mw",
    not_names="goede(?:morgen|middag|navond)|bedankt|dank|nee|ik|vrouw|nieuw|voorzitter",
    carriers="gebruiker|bestuurder|apparaat|voertuig|rit",
    latitude="breedtegraad",
    longitude="lengtegraad",
)

POLISH = Language(
    people="pacjent(?:ka|ki|a)?|klient(?:ka|ki|a)?|lekarza?|pracownika?|ubezpieczon(?:y|a|ego)"
    "|pasażera?|wnioskodawc[ay]",
    roles="odbiorca|nadawca|właściciel|kierowca|użytkownik|uczeń|opiekun",
    name="nazwa",
    person_name="imię(?: ojca| matki)?|imiona|nazwisko(?: rodowe| panieńskie)?",
    birth_date="data ur(?:odzenia|odzin)?",
    born="urodzon[ya]|urodziła? się|ur",
    patient="pacjenta",
    number="numer(?:ze|em|u)?|nr",
    numbered="historii(?: choroby)?|księgi(?: głównej| oddziałowej)?|ks gł(?:ównej)?|kartoteki"
    "|karty pacjenta|dokumentacji|hospitalizacji|skierowania|recepty|polisy|klienta|pracownika"
    "|albumu|ubezpieczenia",
    record_number="n?pwz|historia choroby|księga główna|identyfikator pacjenta",
    document="paszport(?:u|em)?|dowód osobisty|dowodu(?: osobistego)?|dowodem osobistym"
    "|praw[oa] jazdy|kart[ay] pobytu",
    phone="telefonu?|komórka|komórkowy|tel kom",
    address="adres(?: zamieszkania| zameldowania| korespondencyjny)?|ulica|miejsce zamieszkania",
    titles="pani|panią|panem|panu|lek med|dr n med",
    doubtful_titles="pana?|mgr|lek",
    not_names="dzień|cześć|witam|dziękuję|tak|nie|kobieta|mężczyzna|nowy|prezes|prezydent"
    "|przewodnicząc[ay]|marszałek|poseł|dyrektor",
    carriers="użytkownika?|kierowc[ay]|urządzeni[ae]|pojazdu?|przejazdu?",
    latitude="szerokość geograficzna",
    longitude="długość geograficzna",
)

PORTUGUESE = Language(
    people="paciente|doente|cliente|médico|funcionári[oa]|segurad[oa]|passageiro|alun[oa]"
    "|requerente",
    roles="utente|titular|beneficiário|destinatário|remetente|motorista|usuário|utilizador",
    name="nome",
    of="de|do|da",
    person_name="sobrenome|apelidos?|(?:primeiro|último) nome"
    "|nome (?:próprio|completo|d[ao] (?:mãe|pai))",
    birth_date="data (?:de )?nasc(?:imento)?|dt nasc(?:imento)?",
    born="nascid[oa]|nasceu",
    patient="paciente|doente|utente",
    number="número|núm|n o|n°|n",
    numbered="processo clínico|episódio|atendimento|internamento|internação|apólice|beneficiário"
    "|cliente|sns",
    record_number="prontuário|processo clínico|cartão (?:sus|nacional de saúde)",
    document="passaporte|cartão de cidadão|bilhete de identidade|carta de condução|cpf|cnh"
    "|contribuinte|segurança social",
    phone="telefone|telemóvel|celular",
    address="endereço|morada|logradouro",
    files="processo|atendimento",
    titles="senhora?",
    not_names="olá|oi|bom|boa|obrigad[oa]|sim|não|homem|mulher|feminino|novo|deputad[oa]",
    carriers="utilizador|usuário|motorista|veículo|viagem",
)

SWEDISH = Language(
    people="patient(?:ens)?|kund(?:ens)?|läkare|anställd|passagerare",
    roles="mottagare|avsändare|förare|användare|medlem",
    name="namn",
    person_name="(?:för|efter|mellan|tilltals) namn",
    birth_date="födelse (?:datum|dag)",
    born="född",
    patient="patient",
    number="nummer|nr",
    numbered="journal|kund|medlems|anställnings|försäkrings|reserv|samordnings",
    record_number="journal id",
    document="pass (?:nummer|nr)|körkort(?:s nummer)?|id kort",
    phone="telefon|mobil|tfn",
    address="adress|gatuadress|postadress",
    not_names="hej|tack|nej|kvinna",
    carriers="användare|förare|fordon|resa",
)

DANISH = Language(  # With Norwegian, where that differs.
    people="pa[ts]ient(?:ens)?|kunde|læge|medarbejder",
    roles="modtager|afsender|bruger|medlem",
    name="navn",
    person_name="(?:for|efter|etter|mellem) navn",
    birth_date="fødsels (?:dato|dag)",
    born="født",
    patient="patient|pasient",
    number="nummer|nr",
    numbered="journal|kunde|medlems|police|medarbejder",
    record_number="journal id",
    document="pas (?:nummer|nr)|kørekort|cpr (?:nummer|nr)|fødselsnummer",
    phone="telefon|tlf",
    address="adresse|vejnavn|bopæl",
    titles="fru",
    carriers="bruger|køretøj",
)

CZECH = Language(
    people="pacient(?:ka|ky|a)?|zákazníka?|lékaře?|zaměstnan(?:ec|ce)|pojištěn(?:ec|ce)",
    roles="příjemce|odesílatel|řidič|uživatel",
    name="název",
    person_name="jméno|příjmení",
    birth_date="datum narození|dat nar",
    born="narozena?|narozený|nar",
    patient="pacienta",
    number="číslo|č",
    numbered="pojištěnce|chorobopisu|dokumentace|hospitalizace|zákazníka|pojistky",
    record_number="chorobopis",
    document="rodné číslo|cestovní pas|číslo pasu|občansk(?:ý|ého) průkazu?|řidičský průkaz",
    phone="telefon(?:ní číslo)?|mobil",
    address="adresa|bydliště|ulice",
    titles="paní|mudr",
    not_names="dobrý|děkuji|ano|muž|žena",
    carriers="uživatel|řidič|vozidlo|zařízení",
)

ROMANIAN = Language(
    people="pacient(?:ă|ul|ului)?|angajat|asigurat",
    roles="destinatar|expeditor|șofer|utilizator",
    name="nume(?:le)?",
    of="de",
    person_name="prenume(?:le)?|nume(?:le)? de familie",
    birth_date="data (?:nașterii|naşterii|de naștere)",
    born="născut(?:ă)?",
    patient="pacient",
    number="număr(?:ul)?|nr",
    numbered="fișă|fișei|dosar|internare|poliță",
    record_number="foa(?:ie|ia) de observație|nr f o",
    document="pașaport|cnp|cod numeric personal|carte de identitate|permis de conducere",
    phone="telefon",
    address="adresă|domiciliu|stradă",
    titles="domnul|doamna",
    doubtful_titles="dl|dna",
    not_names="bună|mulțumesc|președinte",
    carriers="utilizator|șofer|vehicul|dispozitiv",
)

FINNISH = Language(
    people="potilas|potilaan|asiakas|asiakkaan|lääkäri|työntekijän?",
    roles="vastaanottaja|lähettäjä|kuljettaja|käyttäjä",
    name="nimi",
    person_name="(?:etu|suku|kutsuma) nim(?:i|et)",
    birth_date="syntymä (?:aika|päivä)",
    born="syntynyt|synt",
    patient="potilas",
    number="numero|nro",
    numbered="asiakas|jäsen|vakuutus|sairauskertomus",
    record_number="potilas tunnus",
    document="passin numero|henkilökort(?:ti|in numero)|ajokort(?:ti|in numero)",
    phone="puhelin(?: numero)?|puh|matkapuhelin",
    address="osoite|katuosoite|kotiosoite|postiosoite",
    titles="herra|rouva",
    not_names="hei|kiitos|kyllä|mies|nainen|puhemies",
    carriers="käyttäjä|kuljettaja|ajoneuvo|laite",
)

GREEK = Language(
    people="ασθενής|ασθενούς|ασθενή|πελάτης?|ιατρός|υπάλληλος",
    roles="παραλήπτης|αποστολέας|οδηγός|χρήστης",
    name="όνομα",
    person_name="επώνυμο|ονοματεπώνυμο|πατρώνυμο|μητρώνυμο",
    birth_date="(?:ημερομηνία|ημ/νία|ημ) γέννησης",
    born="γεννήθηκε",
    patient="ασθενούς|ασθενή",
    number="αριθμός|αρ",
    numbered="μητρώου|φακέλου|πελάτη|συμβολαίου",
    record_number="αμκα",
    document="διαβατήριο|διαβατηρίου|ταυτότητας?|αδτ|αφμ",
    phone="τηλέφωνο|τηλ|κινητό",
    address="διεύθυνση|οδός",
    titles="κυρία",
    doubtful_titles="κύριος|κος|κα",
    not_names="πρόεδρος|πρόεδρε",
    carriers="χρήστης|οδηγός|όχημα|συσκευή",
)

CHINESE = Language(
    people="患者|病人|客户|顾客|联系人|收件人|收货人|寄件人|持卡人|申请人|经办人|借款人|投保人"
    "|被保险人|监护人|户主|车主|员工|学生|医生|医师|护士|家属|乘客|負責人|聯絡人|客戶",
    roles="用户|发件人|负责人|受益人|作者|标注员|会员",
    name="名称|名字|名稱",
    person_name="姓名|姓氏|人名|曾用名|(?:患者|病人|客户|联系人)名字?|收件人|收货人|持卡人",
    birth_date="出生日期|出生年月日?|出生时间|生日",
    born="出生于?|生于",
    patient="患者|病人",
    record_number="(?:病历|病歷|病案|住院|门诊|門診|急诊|就诊卡?|诊疗卡|病理|影像|检查|处方|保单"
    "|会员卡)(?:编号|号|號)|(?:病人|患者|员工)编号|工号|学号",
    document="护照|護照|驾驶证|驾照|证件号|社保卡?|医保卡?|军官证|通行证|居住证",
    phone="电话|電話|手机|手機|座机|传真|联系方式",
    address="地址|住址|住所|居住地|户籍地",
    not_names="你好|您好|谢谢|好的|是的|没有|男性?|女性?|成人|儿童|本人|个人|企业|门诊|住院|其他"
    "|正常|合计|全部",
    carriers="用户|司机|骑手|设备|终端|车辆|车牌|行程|轨迹|订单|上车|下车",
    latitude="纬度",
    longitude="经度",
)

LANGUAGES = (
    ENGLISH, GERMAN, FRENCH, SPANISH, ITALIAN, DUTCH, POLISH, PORTUGUESE, SWEDISH, DANISH, CZECH,
    ROMANIAN, FINNISH, GREEK, CHINESE,
)  # fmt: skip
