"""Made-up headlines for the generated logs and corpora. Nothing here is real news."""

from typing import NamedTuple

import numpy as np

# Per topic: who is in the news | what they do | what it is about.
_ENGLISH = {
    "sports": """Harbor Falcons, Valley Wolves, Summit Rangers, Coastal Sharks, Prairie Bison,
        Lakeside Otters | win, lose, dominate, reach, miss, host | cup final, derby, playoffs,
        season opener, penalty shootout, league title, semifinal, overtime thriller""",
    "finance": """Central Bank, Pension Funds, Mortgage Lenders, Bond Traders, Tax Office,
        Credit Unions | review, cut, raise, freeze, defend, forecast | interest rates, dividends,
        savings fees, inflation target, home loans, stock buybacks, bond yields, tax relief""",
    "science": """Astronomers, Geologists, Marine Biologists, Physicists, Archaeologists,
        Chemists | discover, map, measure, study, photograph, date | distant comet, ancient fossil,
        coral reef, lava tube, dark matter, ice core, meteor crater, rare crystal""",
    "food": """Pastry Chefs, Street Vendors, Home Cooks, Cheese Makers, Coffee Roasters,
        Noodle Bars | perfect, revive, reinvent, serve, share, taste | sourdough, spicy ramen,
        apple pie, lentil soup, cold brew, dumplings, holiday menu, barbecue sauce""",
    "travel": """Budget Airlines, Night Trains, Island Ferries, Mountain Lodges, Cruise Lines,
        Hostels | add, cancel, discount, reopen, extend, promote | summer routes, weekend breaks,
        sleeper cabins, hiking tours, family fares, beach trips, ski passes, city guides""",
    "health": """Nurses, Sleep Clinics, Dentists, Heart Surgeons, Dietitians,
        Pharmacists | recommend, test, question, trial, explain, track | flu vaccine, daily walks,
        blood pressure, vitamin pills, back pain, allergy drug, sugar intake, knee therapy""",
    "technology": """Chip Makers, App Developers, Robot Builders, Phone Brands, Cloud Providers,
        Game Studios | launch, delay, patch, unveil, recall, upgrade | folding screen, smart watch,
        battery pack, voice assistant, security flaw, graphics card, data center, headset""",
    "politics": """City Council, Senate Panel, Opposition Leaders, Governors, Election Board,
        Mayors | debate, approve, reject, postpone, amend, back | housing bill, budget deal,
        voting rules, transit plan, school reform, border treaty, ethics inquiry, referendum""",
}
_ENGLISH_PLACES = """in Northport, in Eastvale, in Westbrook, in Southmere, in Redcliff, in Oakford,
    in Stonebay, in Elmhaven, in Ashgrove, in Fairmoor, in Kingsfen, in Millhollow"""
_ENGLISH_ENDINGS = """after a long wait, to wide surprise, ahead of the holidays, for the first
    time, despite the doubts, with days to spare, as crowds look on, from next month, once again,
    on a tight schedule"""

_CHINESE = {
    "体育": """海港队,山谷队,草原队,湖畔队 | 赢得,错失,挺进,备战
        | 总决赛,季后赛,联赛冠军,点球大战,半决赛""",
    "财经": """央行,养老基金,保险公司,交易所 | 下调,上调,冻结,评估
        | 利率,分红,房贷,手续费,债券收益""",
    "科学": """天文学家,地质学家,考古队,物理学家 | 发现,测量,研究,拍摄
        | 彗星,化石,珊瑚礁,暗物质,陨石坑""",
    "美食": """面包师,小吃摊,老字号,咖啡馆 | 推出,改良,分享,复原
        | 拉面,饺子,月饼,火锅,年夜饭""",
    "旅游": """航空公司,旅行社,民宿,邮轮 | 新增,取消,重开,推广
        | 航线,周末游,滑雪票,徒步路线,亲子游""",
    "科技": """芯片厂商,开发者,手机品牌,游戏公司 | 发布,推迟,召回,升级
        | 折叠屏,智能手表,显卡,语音助手,电池""",
}
_CHINESE_PLACES = "在北港,在东谷,在西溪,在南湖,在红崖,在石湾,在榆林湾,在青山镇"
_CHINESE_ENDINGS = "引发热议,出人意料,赶在假期之前,尚属首次,网友纷纷点赞,下月见分晓"


class Headline(NamedTuple):
    title: str
    topic: str
    subject: str
    matter: str


def _items(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


def headlines(count: int, rng: np.random.Generator, language: str = "en") -> list[Headline]:
    """Return `count` made-up headlines in the language, which is `en` or `zh`."""
    topics, places, endings, form = {
        "en": (_ENGLISH, _ENGLISH_PLACES, _ENGLISH_ENDINGS, "{0} {1} {2} {3} {4}"),
        "zh": (_CHINESE, _CHINESE_PLACES, _CHINESE_ENDINGS, "{0}{3}{1}{2}，{4}"),
    }[language]
    slots = [
        (t, list(map(_items, [*text.split("|"), places, endings]))) for t, text in topics.items()
    ]
    made = []
    for number, *picks in rng.integers(2**30, size=(count, 6)).tolist():
        topic, options = slots[number % len(slots)]
        parts = [each[pick % len(each)] for each, pick in zip(options, picks, strict=True)]
        made.append(Headline(form.format(*parts), topic, parts[0], parts[2]))
    return made
