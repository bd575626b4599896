"""Chinese names, which the model cannot read: a surname, then one or two given-name characters."""

import re

from trtguard.scan.detectors.text.rule import ASSIGNED, HAN, HAN_HINT, TextRule

# These seldom start an ordinary word.
_PLAIN_SURNAMES = (
    "王李张刘陈杨赵吴孙徐朱郭郑邓冯彭蔡蒋袁潘姚廖邹韦魏吕卢崔谭贾邱薛郝龚邵阎覃張劉陳楊趙吳孫鄭"
)
_OTHER_SURNAMES = (
    "黄周胡马高林何罗梁宋谢唐韩曹许萧肖曾田董于余苏叶杜丁沈姜范江傅付钟汪戴任陆方金夏石熊孟秦侯雷白龙"
    "段史毛常万顾赖武康贺严尹钱施牛洪汤陶黎温莫易樊乔文安殷颜庄章鲁倪庞邢俞翟蓝聂齐向申葛柴伍骆关焦柳"
    "欧祝纪尚毕耿芦左季管符辛苗詹曲靳祁路涂兰甘裴梅童翁霍游阮尤岳柯牟滕谷舒卜成饶宁凌盛单冉鲍华包屈喻"
    "解蒲卫简时连车项闵邬吉党阳司费蒙席晏隋古强穆姬宫景米麦谈柏瞿艾沙鄢桂窦郁缪畅巩卓褚栾戚全娄甄郎池"
    "丛边岑农苟迟保商臧佘卞虞刁冷应匡栗仇练楚揭师官佟封燕桑巫敖原植邝仲荆储宗楼干苑寇盖南屠鞠荣井乐银"
    "奚明麻雍花闻冼木郜廉衣蔺和冀占公门帅利满程孔闫黃馬謝許羅葉蘇賴"
)
_FREQUENT_SURNAMES = _PLAIN_SURNAMES + _OTHER_SURNAMES[:64] + "程孔闫黃謝許羅葉蘇賴"
_DOUBLE_SURNAMES = "欧阳|司马|上官|诸葛|东方|皇甫|尉迟|公孙|令狐|慕容|司徒|夏侯"
_GIVEN = (
    "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀英霞平刚桂兰华玉萍红玲芬燕彬鹏辉斌宇浩凯健俊帆帅旭宁龙林欢阳"
    "建国志文海亮波春梅雪琳晶倩婷颖慧莉璐佳欣怡婉淑珍凤荣云莹丹瑞峰鑫博成东飞利兵畅晨柳楠琴想坤雷丽"
    "晓小子梓涵轩然睿泽豪航铭嘉昊皓诗雨萱琪瑶妍彤悦思雅梦馨蕾薇菲露洁美爱香翠菊莲花娥芝素惠巧珠珊莎"
    "永德福贵庆祥新忠义仁礼智信光正立学振家宏洪胜生金宝有树世元民清江松柏毅锋刚彦晖烨炜煜哲翔鸿远达"
    "卫向少兴良富康安顺昌盛茂恒凡一三四五六琦玮璇瑾瑜珂珏茜蓉芸苗茹荷萌媛娇妮姗婕岚虹月星冰晴曦昕"
    "钰锦铁钢锐钧宸辰逸奕亦若依可心恩沐浚淼源润泉滨涌诚谦培增继连传景耀群力威腾骏驰麟俐伶秋冬青艺"
    "偉麗華國軍傑靜強鳳蘭勝雄"
)
# Ordinary words that have the shape of a name.
_WORDS = (
    "王国|王子|王家|李子|杨柳|杨梅|杨树|杨花|孙子|朱红|张力|张家|吴江|魏国|赵国|郑国|陈美化|韦德"
    "|高兴|高清|高峰|高亮|高超|高光|高达|高昌|高雅|高贵|高德|高新|高利|高铁|高学|黄金|黄花|黄海"
    "|金华|金花|金星|金宝|金家|方正|方向|白云|白金|白花|石林|江东|江海|周一|周三|周四|周五|周六"
    "|马力|马达|万一|万元|万家|万达|林立|林子|叶子|毛利|毛豆|余利|于一|于家|于心|于小|于有|于新"
    "|于学|于生|于成|于国|何有|何一|任一|许可|曾有|曾一|常有|常小|夏天|龙虾|武力|钱有|韩国|韩元"
    "|罗兰|罗马|胡子|田园|范文|姜花|苏宁|梁子|熊子|陆军|段子|史诗|顾家|康宁|付清|付一|雷达|雷雨"
    "|钟爱|唐诗|刘海|杨树林|白玉兰|黄金莲|孔子|孟子"
)
_GIVEN_NAME = f"[{_GIVEN}]{{1,2}}"
_NOT_A_WORD = (
    f"(?!(?:{_WORDS})(?![{_GIVEN}])|(?:周[一三四五六]|高[兴清峰新]|黄金|方向|万一|任一|许可|韩国))"
)

LIKELY_NAME = rf"{_NOT_A_WORD}(?:{_DOUBLE_SURNAMES}|[{_FREQUENT_SURNAMES}]){_GIVEN_NAME}"
POSSIBLE_NAME = (
    rf"{_NOT_A_WORD}(?:{_DOUBLE_SURNAMES}|[{_PLAIN_SURNAMES}{_OTHER_SURNAMES}]){HAN}{{1,2}}"
    r"(?<![司店厂院部局科室行品类机器端号名者员户市省县区])(?<!经理|成功|失败)"
)

# With nothing beside it, a name needs three characters or a surname that is little else.
_ALONE = (
    rf"(?<!{HAN})(?={HAN}{{3}}|[谢宋胡曹萧肖董沈汪孟侯傅许周苏罗]){LIKELY_NAME}(?<![花子])"
    rf"(?!{HAN})"
)
_OF_THINGS = (
    r"名称|品名|商品|品牌|类别|分类|城市|地区|\b"
    r"(?:class|label|category|product|brand|city)"
)
_RELATIONS = "朋友|同事|同学|妻子|丈夫|儿子|女儿|父亲|母亲|邻居"
_TITLES = "先生|女士|小姐|医生|医师|大夫|护士|老师|教授|经理|主任|同学|律师|阿姨|师傅"
# 张 counts sheets, and 王, 孙 and 陈 end many words.
_NO_SURNAME_AFTER = (
    r"一二两三四五六七八九十百千万几每这那哪多单整各半首某第\d"
    "主紧扩夸慌纸开嚣伸舒国女霸帝魔大亲蜂之子儿外祖行桃白胡推铺"
)
_PLAIN_SURNAME = rf"[{_PLAIN_SURNAMES}](?<![{_NO_SURNAME_AFTER}].|\d .)"


def is_name(value: str, *, expected: bool) -> bool:
    return bool(re.fullmatch(POSSIBLE_NAME if expected else LIKELY_NAME, value))


def add_patterns(person: TextRule, roles: str) -> None:
    """Add the ways in which Chinese names are found. `roles` are words such as "patient"."""
    person.add_labelled(
        f"{roles}|{_RELATIONS}|名字|我叫|名叫|叫做|我是|姓名",
        LIKELY_NAME,
        gap="[是为 ]?",
        confidence=0.8,
    )
    person.add_labelled(
        f"{roles}|名字|签名", rf"{POSSIBLE_NAME}(?!{HAN})|{LIKELY_NAME}", gap=ASSIGNED
    )
    person.add_labelled("我叫|姓名|名字(?:是|叫)", rf"{POSSIBLE_NAME}(?!{HAN})", gap="[是为 ]?")
    person.add_pattern(
        rf"(?P<value>{LIKELY_NAME}|{_PLAIN_SURNAME}"
        rf"|[{_FREQUENT_SURNAMES}](?=先生|女士|小姐))(?:{_TITLES})",
        hint=_TITLES,
        confidence=0.75,
    )
    person.add_pattern(
        rf"(?P<value>{POSSIBLE_NAME})(?<!{HAN}{{4}})[, ]{{1,2}}[男女][, 性]",
        hint=r"[, ](?:男|女)",
        confidence=0.8,
    )
    person.add_pattern(
        rf"(?={_PLAIN_SURNAME}){_NOT_A_WORD}.{_GIVEN_NAME}(?![市省县区镇村路街庄口界港])",
        hint=HAN_HINT,
        confidence=0.6,
        unless_under=_OF_THINGS,
    )
    person.add_pattern(_ALONE, hint=HAN_HINT, confidence=0.6, unless_under=_OF_THINGS)
