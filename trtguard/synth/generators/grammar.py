"""Patterns of everyday writing. A {slot} is another entry here, or else a method of Faker's."""


def _choices(**entries: str) -> dict[str, list[str]]:
    return {slot: text.split("|") for slot, text in entries.items()}


ENGLISH = _choices(
    statement=(
        "{clause}.|{clause} {when}.|{clause}, {link} {clause}.|{when}, {clause}.|{opinion}.|"
        '{opinion}, {link} {opinion}!|{question}?|"{clause}," {who} said.|{record}.|{sentence}|'
        "{who} is {doing} {where}.|if {clause}, {clause} ({phrase}).|{opinion} - {clause}..."
    ),
    fragment="{question}|{phrase}|{catch_phrase}|{opinion}|{who} is {doing} {thing}|{bs}|{job}",
    clause=(
        "{who} {did} {thing}|{who} {did} {thing} {where}|{thing} {be} {quality}|"
        "{who} {modal} {verb} {thing}|{thing} {be} {did} by {who}|there {be} {thing} {where}|"
        "{who} {adverb} {did} that {thing} {be} {quality}|{company} {did} {number}% of {thing}"
    ),
    opinion=(
        "{thing} {be} {degree} {feeling}|I {liked} {thing}|what a {feeling}, {feeling} {noun}|"
        "it's {degree} {feeling} and {feeling}|we {liked} how {quality} it {be}"
    ),
    question=(
        "how do I {verb} {thing}|why {be} {thing} so {quality}|can you {verb} my {noun}|"
        "what is the best way to {verb} {thing}|where did {who} {verb} {thing}|who {did} {thing}"
    ),
    record=(
        "contact {name} at {email} or {phone_number}|order #{number} ships to {street_address}, "
        "{city}|the patient, aged {number}, reports {symptom} and takes {number} mg daily|"
        "a payment of ${number}.{number} to {company} {be} {did}|{name} works as a {job}|"
        "shares of {company} closed at {number}, down {number} points since {year}"
    ),
    who="{name}|{first_name}|the {job}|a man|a woman|she|he|they|we|you|the {noun}|two children",
    thing="the {phrase}|a {phrase}|this {noun}|their {phrase}|{number} {noun}s|some {noun}",
    phrase="{noun}|{adjective} {noun}|{noun} {noun}|{color_name} {noun}",
    quality="{adjective}|{degree} {adjective}|{feeling}|more {adjective} than {thing}",
    did=(
        "found|made|reported|bought|changed|approved|opened|lost|showed|sent|used|cancelled|"
        "announced|reviewed|built|rejected|left|won|measured|expected"
    ),
    doing="playing|riding|cutting|holding|watching|cooking|reading|carrying|cleaning|driving",
    be="is|was|is not|has been|wasn't|will be",
    modal="will|can|should|could not|wants to|has to|might|didn't",
    link="and|but|because|although|so|while|which means that",
    when="in {year}|last week|today|after {number} days|on Monday|by March {year}|this morning",
    where="in {city}|in {country}|at the {noun}|on a {noun}|near {thing}|with {who}|outside",
    degree="very|really|not|too|rather|never|surprisingly|hardly|absolutely",
    feeling=(
        "good|bad|wonderful|terrible|boring|funny|moving|disappointing|excellent|awful|clever|"
        "slow|charming|useless|beautiful|dull|reliable|broken"
    ),
    liked="loved|hated|enjoyed|didn't like|recommend|regret|can't stand|admire",
    symptom="chest pain|a mild fever|nausea|shortness of breath|hypertension|no allergies",
)

CHINESE = _choices(
    statement=(
        "{clause}。|{when}，{clause}。|{clause}，{link}{clause}。|{opinion}！|{question}？|"
        "{who}说：“{clause}。”|{record}。|{opinion}，{link}{opinion}。|如果{clause}，那么{clause}。"
    ),
    fragment="{question}|{thing}|{opinion}|{city}{word}{word}|{job}",
    clause=(
        "{who}{did}了{thing}|{who}在{city}{did}了{thing}|{thing}已经被{who}{did}|"
        "{who}{modal}{did}{thing}|{company}的{word}增长了{number}%|{thing}是{thing}"
    ),
    opinion="{thing}{degree}{feeling}|我觉得{thing}{degree}{feeling}|{degree}{feeling}的{word}",
    question="怎么{did}{thing}|为什么{thing}这么{feeling}|请问{thing}在哪里|{thing}可以{did}吗",
    record=(
        "请联系{name}，电话{phone_number}|订单{number}将送到{province}{city}{street_address}|"
        "患者{number}岁，主诉{symptom}{number}天|已向{company}支付{number}元|{name}是一名{job}"
    ),
    who="{name}|我|我们|他|她|他们|客户|医生|这位{job}|{company}",
    thing="{word}|这个{word}|{word}的{word}|{number}个{word}|新的{word}|{word}和{word}",
    did="发现|完成|购买|修改|批准|打开|取消|发送|使用|检查|发布|拒绝|提高|申请|收到",
    modal="将要|可以|应该|不能|希望|必须|没有",
    link="而且|但是|因为|所以|同时|不过",
    when="{year}年|上周|今天|{number}天以后|星期一|今天上午",
    degree="很|非常|不|太|比较|一点也不|特别",
    feeling="好|差|精彩|糟糕|无聊|有趣|感人|失望|方便|慢|漂亮|贵|可靠|满意",
    symptom="胸痛|发热|恶心|呼吸困难|头晕|咳嗽",
)
