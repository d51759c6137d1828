"""How people ask to be remembered, obeyed or corrected, in English and Chinese.

Each line of a table is one way of saying it. `benchmarks/capture.py` measures them.
"""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OPENING = (
    r"(?:(?:and|also|oh|ok|okay|so|hey|hi|btw|by the way|please|pls|plz|just|now|yeah|yes|cool"
    r"|good|great|thanks|one more thing)\b[,:]? ){0,4}"
)
_CLAUSE = rf"(?:^|(?<=[,;:] )){_OPENING}"
_WOULD_YOU = r"(?:(?:can|could|will|would) you (?:please )?|I(?: want| need|'d like) you to )?"
_THIS = r"(?: (?:that one|this one|that|this|it|the following|these)\b)?"
_ZH_CLAUSE = r"(?:^|(?<=[，,、：: ]))"
_ZH_OPENING = (
    r"(?:对了|另外|还有|顺便|请|麻烦|希望|这个|这事|这点|你|可|能|帮我|给我"
    r"|一定|一直|千万|务必|要|得|也){0,5}"
)
_ALWAYS = (
    r"from now on|from here on(?: out)?|going forward|moving forward|in (?:the )?future(?! of)"
    r"|henceforth|as a (?:general )?(?:rule|thing)|new (?:rule|policy)|(?:ground|house"
    r"|standing) rule"
)
_LATER = (
    r"(?:^|(?<=[，,、： 你请我得住那了]))(?:从今以后|从今往后|从现在(?:开始|起)|从今天(?:开始|起)"
    r"|今后|往后|以后)"
    r"(?!再(?:说|聊|看|谈|讲|议|考虑|弄|搞|做|改|处理|讨论|想|问|研究|也不[^要许]))"
    r"(?!有空|还?有机会|我(?![问发说让给叫的们])|戒|有时间|会|可能|也许|想|打算|的|见|吧"
    r"|用得[上着到]|我?就知道|我会)"
)

REMEMBER = _any(
    rf"{_CLAUSE}{_WOULD_YOU}(?:rem+em?ber|memori[sz]e|(?:keep|bear){_THIS} in mind|take note"
    r"|(?:make a )?note(?= that| this|:| for (?:later|the future|next time))(?: for [\w ]{5,10}"
    r"(?=[,:]))?"
    r"|(?:don'?t|do not|never) forget|for (?:the record|future reference|your (?:notes|records"
    r"|memory)))\b"
    r"(?! (?:when|how|what|where|who|why|if|whether|me\b|(?:the|that) (?:time|day)\b))"
    rf"{_THIS}(?: down| for (?:me|later|next time))?(?:,? (?:please|pls))?[:,]?",
    rf"{_CLAUSE}(?:(?:file|write|jot|note){_THIS} (?:away|down)|(?:hang|hold) on ?to (?:that|this)"
    rf"(?: one)?"
    rf"|(?:save|store|keep|add|put|log){_THIS} (?:somewhere|for (?:later|next time)|on file"
    r"|(?:to|in) (?:your |my )?(?:memory|notes|profile|what you know[\w ]{0,20}(?=:)))"
    r"|(?:just )?so you know(?: for (?:next time|later|the future))?"
    r"|(?:something |one thing )?you should know(?: about me| that))\b[:,]?",
    rf"{_CLAUSE}(?:save (?:this|that)(?=:)|worth remembering(?: that)?"
    rf"|something to know about me[\w ]{{0,12}}"
    r"|update (?:what you know(?: about me)?|my (?:profile|details)|your (?:notes|memory)))\b[:,]?",
    rf"{_ZH_CLAUSE}{_ZH_OPENING}(?:记住|记好了?|备忘(?=[：:])|记一下|记下来?|记着|记一笔|记上"
    rf"|存一下|存下来?"
    rf"|备注一?下|留个底|别忘了"
    r"|不要忘[记了]|(?<=[请要直])记得|心里有个?数|(?:加|存|写|记)[到进入]你?的?(?:记忆|档案)里?"
    r"|更新一?下[你我]?(?:那边)?的?(?:信息|记忆|记录))(?![了没吗不的])(?:一下|这个|这点|这件事|哦"
    r"|啊)*[：:，,]?",
)
LEAD_IN = _any(
    rf"^{_OPENING}(?:{_ALWAYS})\b[,:]?",
    rf",? (?:{_ALWAYS})(?=\W*$)",
    _LATER + "[，,：:]?",
    r"^(?:咱们|我们)?(?:约定|说好|定个规矩|立个规矩)(?:一下)?[，,：:]",
)
STANDING = _any(
    rf"\b(?:{_ALWAYS})\b(?!,? (?:I|we)(?!(?:'d like| want| need| expect) (?:you|all|every"
    rf"|your))\b)",
    r"\b(?:for|in) (?:this and )?(?:all|every|any) (?:\w+ )?(?:future|later)\b"
    r"|\bin everything you\b",
    r"\bI(?: always want|'d like you to .*\bwhenever\b)|\bif you(?:'re| are)? ever\b"
    r"|\bpermanently\W*$",
    rf"{_CLAUSE}(?:avoid|tell|point|remind|ask|reply|sign|use|put|add)\b.*"
    r"\b(?:whenever|any ?time|each time|every time|even when|all my)\b",
    rf"(?:{_CLAUSE}|\b(?:should|must|you to|(?:can|could|will) you) )(?:always|never)(?= \w)"
    r"(?! (?:mind|again[.!]|been|had|seen|heard|thought|knew|happy|good|nice|have|a|the|\w+ed"
    r"|\w+ing)\b)",
    r"\b(?:don'?t|do not) ever\b|\bmake (?:it|that|this) (?:a habit|the default|standard)",
    r"\b(?:whenever|every time|each time|any ?time) (?:you|I|we)\b.*, ?(?!(?:it|I|the|my|there"
    r"|you get)\b)\w",
    rf"^{_OPENING}(?:if|when) I (?:say|type|ask|send|paste|write)\b.*(?:\bmeans?\b|, ?(?!(?:it|I"
    rf"|the|you)\b)\w)",
    rf"{_CLAUSE}(?:do|keep|use|write|format|give|make|put|include|add)\b.* (?:every time"
    rf"|by default)\b",
    rf"{_CLAUSE}default to\b|\bunless I (?:say|ask|tell you)\b|\bgoes for (?:all|every)",
    rf"^{_OPENING}(?:stop|quit) (?:us|say|add|ask|call|apologi[sz]|putt|start|end|giv)ing\b",
    r"\b(?:in|for) (?:all|every) (?:of )?(?:your )?(?:future )?(?:repl|answer|response|message)",
    rf"{_CLAUSE}(?:don'?t|do not)\b.*\b(?:any ?more|again)\W*$",
    _LATER,
    r"别再|不要再|不许再|不准再|再也不要|(?:永远|任何时候)都?(?:不要|别|用|不许)",
    r"一律|始终(?:用|使用|保持)|每[次回](?:回答|回复)|长期有效|一直这样|固定(?:给|用|按|要求)",
    r"每[次回]我?[^，。]{0,12}(?:都(?:要|用|记得|先|带|加|给|把)|，你就)",
    r"默认(?:都?用|加|给|按|带)|(?:以后|今后|往后|之后|下次开始)[^，。]{0,14}(?:都|统一)"
    r"(?![没不会可能])",
    r"任何.{0,8}都(?:要|得|先)|(?:不管|无论)我.{1,12}你都|只要.{1,12}，都(?:给我|要)",
    r"(?:只要|凡是|但凡)我?.{1,20}[，,]?你?[就都]先|(?:约定|定个规矩|立个规矩)(?:一下)?[，,：:]"
    r"|下[回次]再?(?:给我|推荐|写|帮我)",
)
ABOUT_OTHERS = _any(
    r"上[说写]|通知[：:]|以前|想起|同事(?:从来|总是|老是|又)|\b(?:my \w+|s?he|they) (?:always"
    r"|never|said)\b"
)
FOR_NOW = _any(
    r"\b(?:this time|this once|for now|just for (?:this|today)|for this one|right now)\b",
    r"这次|这回|暂时|就这一次|今天先|先别管|先不[用要]",
)
CORRECTION = _any(
    r"(?:^|\b(?:that|this|it|answer|reply|response|summary)(?:'?s| is| was) |\bstill )"
    r"(?:way |far |much |a bit |still )*"
    r"too (?:long|short|wordy|verbose|formal|casual|vague|technical|detailed|much|many|brief"
    r"|stiff)",
    r"(?:^|\b(?:that|this|it|you)(?:'?s|'?re| is| are| was| got it| got that) )(?:still )?"
    r"(?:wrong|incorrect|backwards|not (?:right|correct|true|what I|how))",
    r"\bI(?:'ve| have| already| just)* (?:told you|said|asked (?:you|for)|meant|didn'?t ask)\b"
    r"(?! (?:to (?:my|him|her|them)|hi|yes|no|goodbye))",
    r"\byou (?:forgot|missed|ignored|left out|skipped|dropped|broke|made (?:that|it|this) up|mixed"
    r"|keep \w+ing|should(?:n'?t| not)? have|didn'?t|did it again|were supposed|can'?t just"
    r"|(?:have|got) (?:it|them|that) (?:swap|backwards|mixed))|\bwho asked\b",
    rf"^{_OPENING}(?:use|try) [\w.-]+(?: [\w.-]+)?,? (?:not|instead of|rather than) ",
    r"(?:^|[，,你这还])太(?:长|短|啰嗦|罗嗦|正式|官方|复杂|简略|生硬|专业|口语|书面|空泛)了?"
    r"(?:[。！!]|$|[，,](?!.*[我不]))",
    r"(?:^|你|这|[，,])(?:还是|又|都|个|样)*(?:不对(?!劲)|错了|[说搞写弄记算理解]{1,2}[错反])",
    r"我(?:不是|都|已经|刚才|早就)*(?:说过|说了|告诉过你|跟你说[过了]|说的是|要的是|问的是)"
    r"|说了多少[遍次]",
    r"你(?:怎么)?又|你忘了|你漏|让你.{1,15}不是让你|谁让你|说人话|[Aa][Ii]味|你"
    r"(?:自己)?[瞎乱]?编的",
    r"^用\s?\S{1,20}\s?[，,]\s?(?:不要|别)用",
)
REACTION = _any(
    r"^(?:no|nope),? (?:put|start|begin|lead|end|write|give|show|sort|call|make|keep) (?!going"
    r"|it\W*$)\w",
    rf"{_CLAUSE}(?:don'?t|do not|stop|no more|(?:skip|drop|cut|lose|ditch) the)\b"
    r"(?! (?:worry|bother|know|think|mind|mention it|have|care|get me|be sorry|understand|there"
    r"|here|it\b|questions|need|remember|like|want|feel|see)\b)",
    rf"^{_OPENING}no (?:emojis?|bullets?|bullet points|lists|tables|headings|markdown|jargon"
    rf"|preamble)\b",
    r"^(?:no|nope)[,.!] ?(?:it(?:'?s| is| was) (?!fine|ok|all)|my |use |the \w+ (?:is|was)|I "
    r"(?:live|work|use|am|'m) (?!good|fine|ok|done|all))",
    r"^actually\b.*\b(?:not|should|it's|it is)\b|\b(?:a better way|it's better to|would(?:'ve"
    r"| have)? be(?:en)? better)\b",
    r"\bnext time,? (?:please )?(?:use|put|give|ask|check|keep|just|don'?t|start|tell)\b"
    r"|\byou should\b",
    r"^(?:it'?s|it is|that'?s|my|I|we)\b.{1,80}, not \w|^(?:that|this)(?:'?s| is) not (?:an?"
    r"|the) \w+[.,]|^close,? but\b",
    rf"{_CLAUSE}(?:be (?:more|less|brief|concise)|keep (?:it|them|\w+) (?:short|brief|simple)"
    rf"|put it back)",
    r"\bmakes no sense|\bis overkill|\bare a bad idea|^(?:not like that|enough with|should be)\b"
    r"|^why did you\b",
    r"\bwould be (?:\w+ ){0,2}better\b|\byou don'?t have to\b|^you \w+ed\b.*\bagain\b|\b(?:are"
    r"|is) the wrong\b",
    r"你?这(?:样|个)?\w{0,3}(?:不对|有问题|太[冲慢难乱]|过时了)|[搞看弄][混反]了|^反了|^漏了"
    r"|不是这么[写做用算]",
    r"(?:刚|都)说了|没让你|没必要[弄加写用]|^又来|全是[空废套]话|\w{2}太多了，|应该[从翻改写按直]",
    r"\b(?:doesn'?t|does not) (?:sound|read|answer)|\bhard to (?:read|follow|compare)"
    r"|^ugh\b.*\bagain\b",
    r"(?:^|[，,请你])(?:别|不要)(?!担心|客气|急|着急|紧|介意|了|的|人|在意|闹|管|见怪|麻烦|提了"
    r"|说了|笑|误会)",
    r"不是\w{1,20}[，,]\s?而?是|[，,]不是\w|^不是[，,].*[是在叫]|应该(?:是|用|先|放)|更好的(?:办法"
    r"|做法|方法)是",
    r"(?:简[短洁单]|短|直接|客气|正式|口语化?|自然|具体)一?点|顺序反了|哪有这么|不用(?:翻|加|写"
    r"|解释)|[写说]这么[多长]",
)
WISH = _any(
    r"\bI wish you (?:could|had|would|were)|\bwhy can'?t you\b|\btoo bad you can'?t\b",
    r"(?:\bwould|'d) be (?:nice|great|good|useful|handy) if you could\b",
    r"(?:要是|如果)你(?:也|还)?(?:能|可以|会).*就好了|希望你(?:也|还|以后)?(?:能|可以)(?!一直|记)"
    r"|可惜你不[能会]",
)
POLITE_REQUEST = _any(
    rf"^{_OPENING}(?:(?:{_ALWAYS}),? )?(?:can|could|will|would) you\b",
    "^你?(?:能|可以)(?:帮我)?记[住着](?!多|几|什么|吗)|^以后.{0,20}(?:能不能|可不可以|可以)",
)
ASKS_ABOUT_THE_PAST = _any(r"^(?:what|do you|did|remember|is|was|how)\b", "还记得|什么来着")
FILLER = _any(
    r"\bgoes for (?:all|every) \w+|\bunless I say otherwise|长期有效|一直这样",
    r"\b(?:that|this|it|please|pls|ok|okay|for me|for later|things?|a few|two|three)\b",
    r"[\W\d]",
    "[啊哦呀吧这几件事点]",
)
SAVE_SKILL = _any(
    r"\b(?:save|keep|turn|make) (?:this|that|it)(?: \w+)? (?:as|into) an? (?:new )?skill\b",
    r"(?:存|保存|做|整理|沉淀|变)[为成](?:一个)?\s?(?:技能|skill)",
)
FORGET = _any(
    rf"^{_OPENING}(?:forget|erase) (?:(?:what I (?:said|told you)|everything|all) )?(?:about "
    rf"|that )?"
    r"(?!(?:it|that|this|about)\b)(.{3,200}?)[.!]*$",
    r"^(?:请|帮我)*(?:忘掉|忘记(?!了))(?:关于)?(.{2,100}?)(?:这件事|的事|吧)*[。！]*$",
    r"^(?:请|帮我)*把(.{2,100}?)(?:这件事|的事)?忘[掉了]吧?[。！]*$",
)
EVERY_AGENT = _any(
    r"\b(?:all|every) (?:my |of my |your )?agents?\b|\bglobally\b",
    r"所有的?(?:智能体|助手|agent)|全局(?:生效|规则|适用)",
)
EVERY_PROJECT = _any(
    r"\b(?:all|every|any) (?:my |of my )?(?:projects?|repo\w*)|\beverywhere\b",
    r"(?:所有|任何|每个)的?(?:项目|仓库)",
)
THIS_PROJECT = _any(r"\bthis (?:project|repo\w*|codebase|folder)\b|[这本]个?(?:项目|仓库)")
ABOUT_CODE = _any(
    r"`|(?<![a-z])(?:p?npm|yarn|pip|uv|poetry|cargo|git|docker|pytest|ruff|commits?|branch(?:es)?"
    r"|tests?|lint\w*|tabs|imports?|functions?|code)(?![a-z])",
    "提交|分支|测试|代码",
)
