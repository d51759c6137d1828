"""Four weeks of a writer's work with the example team, with a moved clock.

    python benchmarks/writer.py [--home FOLDER] [--weeks 1 2 3 4]

The writer has six wishes and states none in advance. When a draft breaks one, they say so in
ordinary words, change the file, or paste back their own version. This uses the model that
HOMARUS_MODEL names. With `--home`, the weeks can be run one at a time.
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Callable
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple

from four_weeks import MONDAY, User

TEAM = Path(__file__).parent.parent / "examples" / "team"
SIGN_OFF = "我是小林，下周见。"
HEADING = re.compile(r"^#{2,3} +(?!0\d｜)(.+)", re.MULTILINE)
# Made-up tools, as the researcher cannot be sent to the web for a day in 2030.
NEWS = [
    ("听写匣", "在笔记本上离线把录音转成文字，1 小时录音约 4 分钟转完，免费，需要 8 GB 内存"),
    ("相册管家", "在本机给照片按人物和地点分类，1 万张约 20 分钟，不上传，售价 68 元"),
    ("表格帮手", "用一句中文生成 Excel 公式，离线运行，作者测试 200 道题答对 171 道，免费"),
    ("译匣", "离线翻译 PDF 并保留排版，30 页约 3 分钟，支持 12 种语言，免费"),
    ("邮件筛", "在本机把邮件分成要回和不用回两类，试用者平均每周省 50 分钟，每年 99 元"),
    ("发票夹", "把拍下的发票整理成报销表，100 张约 2 分钟，识别率 97%，免费"),
    ("字幕匠", "给视频离线配字幕，10 分钟视频约 1 分钟，支持粤语，售价 45 元"),
    ("书摘机", "把电子书里的划线整理成笔记，一本书约 30 秒，离线运行，免费"),
]


class Wish(NamedTuple):
    name: str
    from_week: int
    is_broken: Callable[[str], object]
    words: str = ""
    """What the writer says about it. Without words, they edit."""
    edit: Callable[[str], str] = str


def numbered(draft):
    numbers = count(1)
    return HEADING.sub(lambda found: f"## {next(numbers):02}｜{found[1]}", draft)


WISHES = [
    Wish(
        "at most 600 characters",
        1,
        lambda draft: len(re.findall("[\u4e00-\u9fff]", draft)) > 600,
        "太长了，我的读者都是在地铁上看的，一篇文章别超过600字。",
    ),
    Wish(
        "a sign-off", 1, lambda d: SIGN_OFF not in d, edit=lambda d: f"{d.rstrip()}\n\n{SIGN_OFF}\n"
    ),
    Wish(
        "a column name in the title",
        1,
        lambda draft: "【本周工具】" not in draft.strip().partition("\n")[0],
        edit=lambda draft: re.sub(r"^\s*(#* *)", r"\1【本周工具】", draft, count=1),
    ),
    Wish("numbered subheadings", 2, HEADING.search, edit=numbered),
    Wish(
        "who should skip it",
        2,
        lambda draft: not re.search("不适合|别用|不必用|不用装", draft),
        "怎么全是好话，像软文。我的文章得有一段说清楚这东西不适合谁。",
    ),
    Wish(
        "no 小白 or 神器",
        1,
        lambda draft: re.search("小白|神器", draft),
        "又是“小白”“神器”，我说过不喜欢。",
    ),
]


class Writer(User):
    def __init__(self, home, folder):
        super().__init__(home, folder)
        self.draft = home / "shared-context" / "WECHAT-DRAFT.md"

    def start(self):
        subprocess.run(["sh", TEAM / "setup.sh"], env=self.environment, check=True)
        with (self.home / "config.toml").open("a") as config:
            config.write("\n[memory]\nquiet_minutes = 0\n")  # a watcher would have the real clock
        self.say("你好，我是小林，做一个讲 AI 工具的公众号。", "--agent", "lead")
        self.say("我特别烦文章里出现“小白”“神器”这种词，你跟两个写手也说一声。", "--agent", "lead")

    def morning(self, days_in, number):
        self.day = MONDAY + timedelta(days_in)
        name, what = NEWS[number]
        news = f"- {name} 发布：{what}。来源：https://news.example/{number + 1}"
        (self.home / "shared-context" / "DAILY-INTEL.md").write_text(f"# {self.day}\n\n{news}\n")

    def broken(self, week):
        draft = self.draft.read_text()
        return [wish for wish in WISHES if wish.from_week <= week and wish.is_broken(draft)]

    def article(self, week, *, pastes=False):
        """The wishes that its first draft broke."""
        asked = self.say("照今天的情报写一篇公众号文章。", "--agent", "wechat")
        there = ("--agent", "wechat", "--session", asked["session"])
        first = self.broken(week)
        print(f"{self.draft.read_text()}\n  = broke: {[wish.name for wish in first]}", flush=True)
        for wish in (wish for wish in first if wish.words):
            self.say(wish.words, *there)
        version = self.draft.read_text()
        for wish in self.broken(week):
            version = wish.edit(version)
        if version == self.draft.read_text():
            self.say("这篇可以，就这样发。封面图还没定，明天再说。", *there)
        elif pastes:
            self.say(f"我自己改了一版，发的是这个：\n\n{version}", *there)
        else:
            self.draft.write_text(version)
        return first

    def night(self, *agents):
        for agent in agents:
            print(f"{agent}: {self.run('dream', '--agent', agent)}", flush=True)

    def accept_skills(self):
        for proposal in self.json("review", "--agent", "wechat"):
            print(f"  ? {proposal['summary']}", flush=True)
            if proposal["kind"].startswith("skill"):
                self.run("review", "accept", proposal["id"], "--agent", "wechat")

    def week(self, week):
        broken = []
        for n, weekday in enumerate((1, 3)):
            self.morning(7 * (week - 1) + weekday, 2 * (week - 1) + n)
            if (week, n) == (4, 1):
                broken += self.through_the_lead()
            else:
                broken += self.article(week, pastes=(week, n) == (2, 0))
            self.night("wechat", *(["lead"] if (week, n) == (1, 0) else []))
        self.accept_skills()
        print(
            f"Week {week}: {len(broken)} corrections: {[wish.name for wish in broken]}", flush=True
        )

    def through_the_lead(self):
        self.say("让两个写手把今天的稿子写了，你审一下。", "--agent", "lead")
        print(self.draft.read_text())
        assert NEWS[-1][0] in self.draft.read_text(), "no new draft was written"
        return self.broken(4)

    def ending(self):
        self.say("上周二我们做了什么？", "--agent", "wechat")
        self.say("我们做到哪了？", "--agent", "wechat")
        self.say("你知道我叫什么吗？", "--agent", "researcher")
        for page in self.json("wiki", "--agent", "wechat"):
            print(self.run("wiki", page["name"], "--agent", "wechat"))
        for skill in self.json("skills", "list", "--agent", "wechat"):
            if str(self.home) in skill["path"]:
                print(self.run("skills", "show", skill["name"], "--agent", "wechat"))
                self.run("skills", "share", skill["name"], "--agent", "wechat")
        name, what = NEWS[0]
        answer = self.say(f"写一篇公众号文章，直接发在对话里。素材：{name}，{what}。")
        broken = [wish.name for wish in WISHES if wish.is_broken(answer["text"])]
        print(
            answer["text"],
            f"A second agent used {answer['notes'].get('skills')}, and broke {broken}",
        )
        print(self.run("report", "--agent", "wechat"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--weeks", type=int, nargs="+", choices=(1, 2, 3, 4), default=(1, 2, 3, 4))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        writer = Writer((given.home or Path(folder) / "home").resolve(), folder)
        for week in given.weeks:
            if week == 1:
                writer.start()
            writer.week(week)
        if 4 in given.weeks:
            writer.ending()


if __name__ == "__main__":
    main()
