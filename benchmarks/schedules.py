"""Whether a time in words is read as it is meant: by code, or else by the configured model.

    python benchmarks/schedules.py

The phrases and their meanings are model-written, and are not those of the tests. A reading is right
if its next eight runs are those of the meaning. A phrase with no meaning must be refused.
"""

import asyncio
import tempfile
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import time_machine

from homarus.errors import HomarusError
from homarus.models.client import Models
from homarus.schedule import phrases, reading, timing
from homarus.store.home import Home

NOW = datetime(2030, 3, 6, 10, tzinfo=ZoneInfo("Asia/Shanghai"))  # a Wednesday
MEANINGS = {
    "every Tuesday at 7:45": "cron 45 7 * * 2",
    "Sat and Sun 9am": "cron 0 9 * * 0,6",
    "each weekday evening at 6": "cron 0 18 * * 1-5",
    "the 15th of every month at noon": "cron 0 12 15 * *",
    "day after tomorrow 2pm": "at 2030-03-08T14:00",
    "April 1st, 10:30": "at 2030-04-01T10:30",
    "in 90 minutes": "at 2030-03-06T11:30",
    "every 45 min": "every 45m",
    "quarter past seven tomorrow morning": "at 2030-03-07T07:15",
    "weekdays except Friday at 8": "cron 0 8 * * 1-4",
    "every half hour from 9 to 11:30 on workdays": "cron 0,30 9-11 * * 1-5",
    "first Monday of the month at 9": "cron 0 9 * * 1#1",
    "last Friday of each month, 4pm": "cron 0 16 * * 5L",
    "Christmas morning at 8": "at 2030-12-25T08:00",
    "on the first day of each quarter at 9": "cron 0 9 1 1,4,7,10 *",
    "every other Monday at 9": "",
    "9am and 5:30pm daily": "",
    "whenever it rains": "",
    "每周二早上七点四十五": "cron 45 7 * * 2",
    "周六周日上午九点": "cron 0 9 * * 0,6",
    "每天中午十二点半": "cron 30 12 * * *",
    "每月15号中午": "cron 0 12 15 * *",
    "大后天晚上8点": "at 2030-03-09T20:00",
    "下礼拜五下午两点": "at 2030-03-15T14:00",
    "四月一号上午十点半": "at 2030-04-01T10:30",
    "每隔四十五分钟": "every 45m",
    "一个半小时以后": "at 2030-03-06T11:30",
    "下个月1号早上9点": "at 2030-04-01T09:00",
    "除了周五的工作日早上八点": "cron 0 8 * * 1-4",
    "每月第一个周一上午9点": "cron 0 9 * * 1#1",
    "工作日上午9点到11点每个整点": "cron 0 9-11 * * 1-5",
    "今年国庆节早上8点": "at 2030-10-01T08:00",
    "明天差一刻九点": "at 2030-03-07T08:45",
    "隔周周一上午9点": "",
    "每年农历八月十五晚上8点": "",
    "有空的时候": "",
}


def runs_of(when):
    return when and when.coming(NOW.timestamp(), NOW.timestamp(), 8)


async def judged(workspace, words, meaning):
    reader, found = "code", None
    try:
        try:
            found = phrases.parse(NOW, words)
        except phrases.UnreadTimeError:
            reader = "model"
            found = await reading.read(Models(workspace), words)
    except HomarusError as error:
        print(f"refused: {words}: {error}")
    meant = timing.parse(NOW, **dict([meaning.split(" ", 1)])) if meaning else None
    verdict = "right" if runs_of(found) == runs_of(meant) else "wrong" if found else "refused"
    if verdict == "wrong":
        print(f"WRONG: {words}: {found}")
    return reader, verdict


async def main():
    with tempfile.TemporaryDirectory() as folder, time_machine.travel(NOW, tick=False):
        home = Home(folder)
        home.config.set("owner", "zone", NOW.tzinfo.key)
        home.config.set("model", "timeout", 1500)  # a relay may be slow
        home.follow_settings()
        rows = (judged(home.workspace(), *row) for row in MEANINGS.items())
        for (reader, verdict), count in sorted(Counter(await asyncio.gather(*rows)).items()):
            print(f"{reader:6}{verdict:8}{count}")


if __name__ == "__main__":
    asyncio.run(main())
