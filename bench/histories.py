"""Made-up conversations in English and Chinese, with lists, tables, code and maths. A seed fixes each."""

import random
import re

ENGLISH = {
    "thing": "budget lease recipe report schedule garden bicycle contract essay invoice kitchen laptop "
    "mortgage passport playlist portfolio query server syllabus thesis database backup router camera "
    "pension résumé itinerary greenhouse workshop spreadsheet deadline prescription piano novel boiler "
    "visa warranty timetable survey prototype",
    "do": "compare shorten check plan replace measure explain review move test clean translate split "
    "rebuild estimate cancel document simplify renew repair share sort protect update",
    "kind": "cheap slow reliable second older weekly shared simple urgent quiet small local final spare "
    "noisy fragile temporary detailed unusual",
    "who": "sister manager neighbour doctor landlord colleague daughter teacher client father friend",
    "when": "yesterday today tomorrow soon tonight eventually later first again",
    "month": "January February March April May June July August September October November December",
}
ENGLISH_QUESTIONS = (
    "How should I {do} the {kind} {thing} before {month}?",
    "My {who} {name} asked me to {do} our {thing} {when}.",
    "I paid {number} for the {thing} in {name}, and it seems {kind}.",
    "What did we decide about the {thing} for {name}?",
    "Can you {do} this {thing} and tell me what is {kind} about it?",
    "Is it better to {do} the {thing} or to {do} the {thing}?",
)
ENGLISH_ANSWERS = (
    "The safest way is to {do} the {thing} {when}, while it is still {kind}.",
    "A {kind} {thing} usually costs about {number}, though prices in {name} vary.",
    "If your {who} agrees, **{do} the {thing}** and leave the {kind} {thing} until {month}.",
    "Most people {do} it too early, which makes the {thing} harder to {do}.",
    "Keep a copy of the {thing}, because {name} may want to {do} it.",
    "That leaves {number} for the {thing}, which should be enough.",
)
CHINESE = {
    "thing": "预算 租约 菜谱 报告 日程 花园 自行车 合同 论文 发票 厨房 电脑 房贷 护照 歌单 简历 服务器 "
    "数据库 相机 养老金 行程 表格 处方 钢琴 小说 签证 保修单 课程表 问卷 样品",
    "do": "比较 缩短 检查 安排 更换 测量 解释 修改 搬走 测试 整理 翻译 拆分 估算 取消 简化 续签 修理 备份",
    "kind": "便宜 可靠 简单 紧急 安静 临时 详细 特别 麻烦 合适 重要 陈旧",
    "who": "姐姐 经理 邻居 医生 房东 同事 女儿 老师 客户 父亲 朋友",
    "when": "昨天 今天 明天 下周 今晚 月底 周末",
    "month": "一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月",
}
CHINESE_QUESTIONS = (
    "{month}之前我该怎么{do}这份{kind}的{thing}？",
    "我的{who}{name}让我{when}{do}一下{thing}。",
    "我为{thing}花了{number}元，感觉有点{kind}。",
    "关于{name}的{thing}，我们上次是怎么定的？",
    "先{do}{thing}好，还是先{do}{thing}好？",
)
CHINESE_ANSWERS = (
    "最稳妥的办法是{when}先{do}{thing}，再考虑比较{kind}的部分。",
    "{kind}的{thing}一般要{number}元左右，具体可以问问{name}。",
    "如果{who}同意，**建议{do}{thing}**，其余的留到{month}。",
    "很多人太早{do}，结果{thing}反而更难{do}。",
    "记得保留一份{thing}，{name}可能还要{do}。",
)
SYLLABLES = "an bel cor da el fen gar hal is jo ka lin mar nor os pe ra sol ta ur vik wen ya zo".split()  # noqa: SIM905
SURNAMES, GIVEN_NAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭",
    "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华玉兰",
)
CODE = (
    "```python\ndef {do}_{thing}(rows, limit={number}):\n    kept = [row for row in rows if row.{kind}]\n"
    "    for row in kept[:limit]:\n        print(f'{name}: ', row.total * 1.5)\n    return len(kept)\n```",
    "```sql\nSELECT name, SUM(total) AS {kind}\nFROM {thing}\nWHERE owner = '{name}' AND total > {number}\n"
    "GROUP BY name\nORDER BY 2 DESC;\n```",
    "```js\nconst {thing} = await fetch('/{do}/{number}');\nif (!{thing}.ok) throw new Error('{kind}');\n"
    "console.log(await {thing}.json());\n```",
)
MATHS = (
    r"$$\sum_{k=1}^{{number}} \frac{x_k^2}{k + {number}} \le \sqrt{\alpha + {number}}$$",
    r"$$\int_0^{{number}} e^{-t^2}\,dt \approx \frac{\sqrt{\pi}}{2}$$",
)


class Author:
    """Writes one person's side of a chat and the model's. A third of its turns are in Chinese."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.chinese = False

    def turns(self, count):
        return [(self.question(), self.answer()) for _ in range(count)]

    def question(self):
        self.chinese = self.random.random() < 1 / 3
        return self._sentences(CHINESE_QUESTIONS if self.chinese else ENGLISH_QUESTIONS, 1, 3)

    def answer(self):
        """About 900 bytes, in the language of the last question."""
        kinds = [self._paragraph, self._list, self.code, self._table, self.maths]
        blocks = self.random.choices(kinds, weights=[12, 4, 2, 1, 1], k=self.random.randint(1, 5))
        return "\n\n".join(block() for block in [self._paragraph, *blocks])

    def code(self):
        return self._fill(self.random.choice(CODE), chinese=False)

    def maths(self):
        return self._fill(self.random.choice(MATHS), chinese=False)

    def search_words(self):
        self.question()
        return self._fill(self.random.choice(["{thing}", "{name}", "{do} {thing}"]), self.chinese)

    def _paragraph(self, most=5):
        return self._sentences(CHINESE_ANSWERS if self.chinese else ENGLISH_ANSWERS, 1, most)

    def _list(self):
        return "\n".join(f"- {self._paragraph(most=1)}" for _ in range(self.random.randint(2, 5)))

    def _table(self):
        row = "| {thing} | {kind} | {number} |\n"
        return self._fill(f"| {{name}} | {{month}} | # |\n|---|---|---|\n{row * 3}".strip(), self.chinese)

    def _sentences(self, patterns, least, most):
        chosen = self.random.choices(patterns, k=self.random.randint(least, most))
        return self._fill(("" if self.chinese else " ").join(chosen), self.chinese)

    def _fill(self, pattern, chinese):
        return re.sub(r"\{([a-z]{2,})\}", lambda slot: self._word(slot[1], chinese), pattern)

    def _word(self, slot, chinese):
        if slot == "number":
            return str(int(10 ** self.random.uniform(0.5, 4)))
        if slot == "name" and chinese:
            return self.random.choice(SURNAMES) + "".join(self.random.choices(GIVEN_NAMES, k=2))
        if slot == "name":
            return "".join(self.random.choices(SYLLABLES, k=self.random.randint(2, 3))).title()
        return self.random.choice((CHINESE if chinese else ENGLISH)[slot].split())
