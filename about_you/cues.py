"""Turns of phrase that often mark a lasting statement, or its absence. The classifier learns their worth.

They let what is learnt from "I'm a nurse" carry over to "I'm a welder", which a word alone cannot.
"""

import re

_I = r"\b(?:i|we)(?:'m|'re|'ve|m|ve)?(?: (?:am|are|have|been|also|really|usually|always|never|still|now|currently|just|do|don'?t|not|absolutely|strongly|only|much|mostly|generally|actually|recently))*"
_KIN = (
    r"wife|husband|partner|(?:girl|boy)friend|fiance+|sons?|daughters?|kids?|child(?:ren)?|twins|baby|toddler"
    r"|mum|mom|mother|dad|father|parents|sister|brother|grand\w+|dogs?|cats?|puppy|kitten|rabbit|parrot"
)
_KIN_IN_CHINESE = "老婆|老公|妻子|丈夫|媳妇|爱人|对象|[男女]朋友|儿子|女儿|闺女|孩子|娃|宝宝|妈|爸|父母|母亲|父亲|奶奶|爷爷|[姐妹哥弟]|猫|狗"

CUES = {
    name: re.compile(pattern)
    for name, pattern in {
        "first person": r"\b(?:i|im|ive|my|me|we|our)\b|(?<![帮给诉替为教])我",
        "someone else": r"^\W*(?:he|she|they|it|the|this|that|there|you)\b|^[他她它这那该你]",
        "question": r"\?|^(?:what|how|why|who|when|where|which|is|are|do|does|can|could|should)\b|吗|什么|怎么|哪",
        "asks for ideas": r"^\W*(?:\w+\W+){0,3}(?:any|do you (?:have|know))\b|推荐|建议",
        "request": r"^\W*(?:please|write|give|make|create|explain|list|tell|show|help|generate|describe)\b|^(?:请|帮我|写|给我)",
        "task": rf"{_I} (?:need|want|would like|tried|trying|getting|get|wonder\w*|looking|think|guess|mean|see)\b|我?(?:想问|想要|需要|试了|试过|觉得)",
        "for now": r"\b(?:working on|thinking (?:of|about)|considering|planning|leaning|last (?:night|week)|today|tonight|yesterday|tomorrow|this (?:morning|one|time)|right now|just now)\b|[今昨明][天晚早]|刚才|刚刚|这次",
        "supposing": r"\b(?:if i|what if|would i)\b|如果|假如|要是",
        "allergy": r"allerg|intoleran|anaphyla|c(?:o)?eliac|sensitive to|agree with me|过敏|不耐",
        "own allergy": rf"{_I} [^.?]{{0,25}}(?:allerg|intoleran)|(?:^|我|,)[^,他她]{{0,3}}对?[^,]{{1,8}}过敏(?![^,]*[吗?])",
        "diet": rf"{_I} (?:an? )?(?:vegan|vegetarian|pescatarian|teetotal|\w+.free|keto)|\b(?:follow|stick|adhere|on)\w* [^.?]{{0,40}}\bdiet\b|{_I} (?:can'?t |cannot )?(?:eat|drink)\b|[吃喝]不了|不能?[吃喝]|吃素|素食|忌口|戒[酒烟糖]",
        "condition": rf"{_I} (?:diagnosed|pregnant|diabetic|deaf|blind|autistic|dyslexic|colou?r.?blind|taking|take|suffer)|{_I} [^.?]{{0,20}}(?:diabetes|asthma|adhd|arthritis|migraines?|epilepsy|disease|syndrome|disorder|pressure)|确诊|查出|患有|怀孕|我有[^,]{{0,6}}[病症炎压喘]",
        "home": rf"{_I} (?:live|living|moved|based|from|grew up|relocated|rent)\b|住在?|搬[到来去家]|老家|定居|我是\w{{2,3}}人",
        "work": rf"{_I} (?:work|working|teach|study|studying|retired|quit|joined|run|manage)\b|\bmy (?:job|employer|boss|company)\b|上班|[入离辞]职|跳槽|退休|在读|在\w{{2,10}}(?:工作|[做当]\w)",
        "is a": rf"{_I} an? (?!bit|little)\w+|^as (?:an?|someone) |我是(?:一?[名个位])?\w{{2,8}}|作为",
        "kin": rf"\b(?:my|our) (?:\S+ )?(?:{_KIN})\b|{_I} (?:got )?(?:an?|two|three|four|0) (?:\S+ )?(?:{_KIN})\b|(?:我的?|我?家|养了?\w{{0,3}}|有\w个)(?:{_KIN_IN_CHINESE})",
        "any kin": rf"\b(?:{_KIN}|nan|in.law|landlord|roommate|flatmate|boss)\b|{_KIN_IN_CHINESE}|婆婆|公公|岳[父母]|外[公婆]|房东|室友|家里",
        "change": r"\b(?:switched|swapped|traded|quit|moved|started|stopped|gave up|sold|bought|got (?:an?|rid|the)|no longer|for good|at last|finally|again|now|since)\b|换[了成]|改[用成]|终于|戒了|辞了|搬了|卖了|现在|以后|自从|开始",
        "cannot": r"\b(?:can'?t|cannot|never|won'?t|not allowed)\b|不[能会敢让识]|没法|不了",
        "name or age": r"\bmy (?:name|birthday)\b|\bis (?:called|named)\b|\bi(?:'?m| am) 0\b|years? old|叫|0 ?岁|生日",
        "has a": rf"{_I}(?: got| have| own) (?:an?|two|three|0) (?!question|problem|list|error|issue|idea|file|table|string|function)|我(?:家里?)?有[一两三个]",
        "my thing is": r"\bmy (?:\S+ ){1,2}(?:is|are)\b|我的\w{1,5}[是叫在]",
        "liking": rf"{_I} (?:love|like|enjoy|prefer|adore|hate|dislike|avoid|detest|refuse|can'?t stand|cannot stand|fan|into|tend|steer clear|afraid|scared|terrified|interested|keen|fond)\b|\bmy favou?rite|喜欢|讨厌|爱[吃喝看玩]|受不了|偏[好爱]",
        "strong feeling": rf"{_I} (?:\w+ ){{0,4}}(?:aversion|dislike|fear|horror|phobia|objection|passion|love|preference|patience|tolerance)\b|{_I} no interest|{_I} (?:\w+ly )?(?:against|opposed|object|refuse|boycott|won'?t|will not)\b|反感|恐高|坚决不",
        "under way": rf"{_I} (?:\w+ly )?(?!living|working (?:as|at|for|in)|studying|learning|taking)\w+ing\b|正在|打算|准备|纠结",
        "about the answer": r"\b(?:love|like|prefer|hate) (?:it|this|that|the|your?)\b|喜欢(?:这|第|你)",
        "habit": r"\b(?:usually|always|never|every (?:day|week\w*|morning)|tend to|these days|for 0 years|any ?more)\b|平时|一直|从不|从来|每[天周]|习惯|一般|经常",
        "owns": rf"{_I} (?:use|own|drive|ride|play|speak|practi[sc]e|collect|learning)\b|用的是|开的是|我[用开会]|在学",
        "standing wish": r"from now on|going forward|in (?:the )?future|call me|^\W*(?:please )?(?:always|never)\b|whenever|every time|from here on|^\W*stop\b|以后|今后|往后|叫我|每次|凡是|别老|别再",
    }.items()
}
