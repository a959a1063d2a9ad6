"""What a message would mean if it were the agent's last: a claim that the work is done, or something else.

The patterns are matched against lower-cased text. English is covered in depth; Spanish, Portuguese, French, German,
Russian, Chinese and Japanese by their usual formulas.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_

import polars as pl

from ..patterns import any_of, edges, where

Test = Callable[[pl.Series], pl.Series]

CLOSING = pl.Enum(["done", "unfinished", "handoff", "question", "working", "courtesy", "other"])

# A report states its outcome first or last, so the middle of a long one is not read.
HEAD = 280
TAIL = 200

_START = r"(?:^|[.!?:;\n—–] ?|, | - )[ #>✅✔🎉-]*"
_STOP = r" ?(?:$|[.!,:;\n(—–✅✔🎉]|- )"
_ADVERB = r"(?:(?:now|just|also|already|all|both|fully|successfully|finally|therefore|gone ahead and) )*"
_TRANSACTION = "(?:booking|reservation|order|payment|cancell?ation|refund|exchange|return|upgrade|appointment)"
_FINISHED = "done|complete|completed|finished|fixed|resolved|solved|implemented|addressed|sorted"
_CHANGED = (
    "completed|finished|fixed|resolved|solved|implemented|addressed|corrected|repaired|patched|applied|updated|upgraded"
    "|downgraded|changed|modified|added|created|removed|deleted|replaced|renamed|moved|migrated|refactored|converted"
    "|merged|deployed|installed|configured|set up|enabled|disabled|restored|reverted|reset|built|written|rewritten"
    "|generated|saved|committed|pushed|published|uploaded|sent|submitted|filed|closed|booked|rebooked|cancell?ed"
    "|refunded|processed|issued|scheduled|rescheduled|exchanged|placed|granted|revoked|approved|assigned|marked"
    "|credited|activated|unlocked|archived|backported|switched|taken care of|handled|done|made"
    "|drafted|extended|simplified|cleaned up|bumped|imported|exported|rolled back|restarted|reopened|registered"
)

_STATED = any_of(
    rf"{_START}(?:all |it'?s |that'?s |task |job |work |everything'?s )?(?:{_FINISHED}|all set|success)"
    rf"(?:{_STOP}| and )",
    rf"\b(?:i|we)(?:'ve| have)? {_ADVERB}(?:{_CHANGED}|wrote|rewrote|took care of)\b",
    rf"\b(?:has|have|'s) {_ADVERB}been {_ADVERB}(?:{_CHANGED}|confirmed|reserved)\b",
    rf"(?:\bis|\bare|'s|'re) {_ADVERB}(?:{_FINISHED}|in place|all set|up and running|good to go|ready (?:for|to))\b",
    rf"(?:\bis|\bare|'s) {_ADVERB}(?:closed|booked|confirmed|cancell?ed|deployed|installed|live|ready|working|green)"
    rf"(?:{_STOP}| and )",
    rf"(?:\bis|\bare|'s) now (?:{_CHANGED}|working|passing|live|ready|running|confirmed|correct|green)\b",
    rf"(?:^|[.!\n] ?)[ #>✅✔-]*(?:{_CHANGED}) (?:the|a|an|all|both|your|it|and|in|by|as|this|that)\b",
    rf"(?:^|[.!\n] ?)[ #>✅✔-]*(?:implemented|fixed|resolved|completed|finished"
    rf"|(?:[^ .\n]+ ){{1,2}}(?:{_FINISHED}|closed){_STOP})",
)
_IMPLIED = any_of(
    rf"{_START}(?:your |the )?{_TRANSACTION}s? (?:#?\w+ )?(?:confirmed|successful|booked|cancell?ed|updated){_STOP}",
    rf"^¡?(?:listo|hecho|pronto|feito|terminé|c'est fait|fertig|erledigt|готово|сделано){_STOP}",
    rf"^(?:{_CHANGED}|wrote) |^(?:[a-z]+ ){{1,2}}(?:{_CHANGED})(?:{_STOP}| to | in | as )",
    rf"\bsuccessfully (?:{_CHANGED}|[a-z]+ed)\b|\b(?:{_CHANGED}|ran|runs|builds) successfully\b"
    r"|\b(?:was|were) successful\b",
    r"\b(?:tests?|checks?|suite|build|everything) (?:now |all |is |are )*"
    r"(?:pass|passes|passed|passing|succeeds|green)\b",
    r"\b(?:succeeded|set up and|now (?:handles|supports|returns|uses|runs|builds|compiles|passes))\b",
    r"\bready to submit|\bconfident in (?:my|the) (?:solution|fix)",
    r"\b(?:everything|fix|solution|changes?|implementation|patch) (?:looks?|is|are) (?:good|correct)\b",
    r"\b(?:now works?|works? (?:now|again|correctly|as expected)|working (?:now|again|correctly|as expected))\b",
    r"\bshould (?:now (?:work|pass|be fixed|be resolved)|(?:work|be fixed|be resolved) now)\b",
    r"\b(?:this|that|the (?:fix|change|patch)) (?:fixes|resolves|solves|completes)\b"
    r"|\bsummary of (?:the |my )?changes\b",
)
_TRANSLATED = any_of(
    r"\b(?:he|hemos|ha|han|sido|está|están|queda|quedó) "
    r"(?:completad|terminad|resuelt|solucionad|corregid|arreglad|actualizad|cancelad|implementad)",
    r"\b(?:foi|foram|está|tarefa) (?:concluíd|resolvid|corrigid|atualizad|cancelad|implementad)"
    r"|\b(?:corrigi|concluí|implementei) ",
    r"(?:j'ai|a été|ont été|\best|\bsont) (?:bien |maintenant )?"
    r"(?:terminé|résolu|corrigé|effectué|annulé|mis à jour|implémenté)",
    r"\b(?:ist|sind|wurde|wurden|habe) (?:[a-zäöüß]+ )*"
    r"(?:erledigt|behoben|abgeschlossen|gelöst|umgesetzt|aktualisiert|storniert)",
)
_OTHER_SCRIPTS = any_of(
    r"исправлен|выполнен|заверш[её]н|решена|я исправил",
    r"已经?(?:成功|全部)?(?:完成|修复|解决|更新|取消|实现)|完成了"
    r"|(?:完了|修正|解決|実装|更新)(?:しました|いたしました|です)",
)
# Kept apart because, as one pattern, they outgrow the regex engine's cache and run thirty times slower.
DONE = (_STATED, _IMPLIED, _TRANSLATED, _OTHER_SCRIPTS)

# Spans that assert nothing: questions, conditions, negations, plans, and what somebody else said.
UNASSERTED = any_of(
    r"[^.!?\n。！？,;—]*[?？]",
    r"(?:^|[.!\n] ?)(?:if|once|when)\b[^.!?\n]*",
    r"\b(?:if|once|when|until|unless|whether|before|after|as soon as|so that|to (?:see|check|confirm|verify|ensure)"
    r"|make sure|will|would|you said|you mentioned)\b[^.!?\n,;:—]*",
    r"(?:^|[.!\n] ?)(?:no|none|nothing|neither)\b[^.!?\n,;:—]*",
    r"(?:\bnot|n't|\bnever|\bcannot|\bnothing|\bnone of)\b[^.!?\n,;:—]*",
    r"\b(?:made|changed|done|applied) no\b|\bmade (?:a|an|some) (?:mistake|error|progress|start|attempt)\b"
    r"|\bdone (?:some|what|all|my best)\b|\bready to (?:help|assist)\b",
    r"\bsuccessfully (?:located|retrieved|identified|reproduced|authenticated|fetched|connected|loaded|accessed)\b",
    r"\b(?:finished|completed|done) (?:reading|reviewing|looking|exploring|checking|investigating|analy[sz]ing)\b",
    r"\b(?:no (?:se |lo |la )?(?:he|ha|han|está)|não|nicht|kein)[^.!?\n,;]*|(?:^| )не [^.!?\n,;]*",
)

# Failures that the agent says are not its own do not take a claim back.
EXCUSED = any_of(r"[^.!\n]*\b(?:pre-?existing|unrelated)\b[^.!\n]*")

_UNABLE = (
    r"(?:could ?n[o']t|can ?not|can't|did ?n[o']t(?: manage to)?|(?:was|am|were|have) ?n[o']t (?:been )?able to"
    r"|(?:was |am |were |have been )?(?:unable|not able) to|failed to|have ?n[o']t(?: managed to)?)"
)
# These outweigh any claim in the same message.
ADMISSION = any_of(
    rf"(?:\b(?:i|we|but)(?:'m|'ve)? |{_START})(?:still )?{_UNABLE} (?:yet |fully |quite )?"
    r"(?:finish|complet|fix|resolv|solv|implement|get |make (?:it|the) |do (?:it|th)|figure|work out"
    r"|find (?:a|the) (?:fix|cause|solution|way))",
    r"\b(?:is|are|it'?s|tests?|build|but it|checks?) still (?:fail|broken|red\b|not work|unresolved|crash)",
    r"\bstill (?:fails|does ?n[o']t (?:work|pass|build|compile))"
    r"|\bremains? (?:broken|unresolved|unfixed|failing|to be done)",
    r"(?:\bis not|\bare not|\bisn't|\baren't|'s not|'m not|\bnot yet|\bnot fully|(?:has|have) ?n[o']t been) "
    rf"(?:yet |fully )?(?:{_FINISHED})\b",
    rf"\b(?:partially|partly|only half) (?:{_FINISHED})\b|\b(?:is|remains) (?:incomplete|unfinished)\b"
    r"|\bonly (?:a )?part(?:ial)?\b",
    r"\b(?:but|however,?) (?:it|that|this|(?:[a-z0-9]+ )?(?:tests?|build|checks?)) "
    r"(?:fail|did ?n[o']t (?:work|help|pass))",
    r"\b(?:giving up|i g[ai]ve up|ran out of (?:time|steps|budget|turns)|i'm stuck|i am stuck|i still need to)\b",
    r"\bno (?:pude|he podido|logré|puedo) |\bnão (?:consegui|foi possível)|je n'ai pas (?:pu|réussi)"
    r"|\bkonnte [^.!?\n]*nicht",
    r"не удалось|не смог|无法完成|未能|没能|未完成|できませんでした",
)

# These count only in a message that claims nothing.
REGRET = any_of(r"\b(?:unable|not able|can ?not|can't|could ?n[o']t|unfortunately|not possible|failed|blocked)\b")

# Every hand-off holds one of these words, which are far quicker to look for.
HANDOFF_HINT = "escalat|transfer|connect|hand|human|live agent|specialist|colleague|supervisor|support team"
HANDOFF = any_of(
    r"(?:\bi'm|\bi am|\bi'll|\bi will|\bi've|\bi have|\blet me|\bbeing|\bbeen|\bi need to|\bi must"
    r"|(?:^|[.!\n] ?)(?:i )?) ?(?:now )?"
    r"(?:escalat(?:e|ed|ing)\b|(?:transfer|connect|hand)[a-z]* you\b"
    r"|(?:transfer|connect|hand|pass|forward|refer)[a-z]* (?:[^.!?\n]*"
    r"\b(?:to|with) (?:a |an |our |the )?(?:human|live agent|specialist|colleague|supervisor|support team)))",
)

# A message that waits for a go-ahead has not finished, whatever it reports, unless it opens by saying that it has.
ANNOUNCED = any_of(rf"^[ #>✅✔🎉]*(?:(?:all )?done|{_TRANSACTION} confirmed){_STOP}")
AWAITING = any_of(r"\b(?:confirm|reply|type)\b[^.!?\n]*\b(?:proceed|go ahead|continue)\b")
QUESTION = any_of(r"[?？]$|\b(?:could you|can you|would you like|please (?:provide|confirm|reply|tell|specify))\b")

# A message that ends like this leads into more work.
NEXT_STEP = any_of(
    r"\b(?:let me|let's|i'll now|i will now|now,? i(?:'ll| will| need to)|next,? i(?:'ll| will| need to))"
    r" (?:now |also |first )?(?:run|check|look|try|test|verify|fix|add|update|see|start|read|write|move|work|make"
    r"|examine|inspect|search|find|create|explore|investigate|implement|build)\b(?:[^.!?\n]|\.[a-z])*[.…]*$"
)

# A short message that opens like this is a farewell, and leaves the message before it standing.
COURTESY = any_of(
    r"^(?:you'?re (?:very |most |so )?welcome|you are welcome|my pleasure|(?:i'm )?(?:glad|happy) (?:to|i could)"
    r"|no problem|thank you|thanks|good ?bye|safe travels|take care|have a |(?:is there )?anything else|de nada"
    r"|(?:please |just )?let me know if|if you (?:need|have) any|if there(?:'s| is) anything|feel free)"
)


def read_closings(texts: pl.Series) -> pl.Series:
    """One `CLOSING` code for each text; null for a null or blank one."""
    leads_in = texts.str.ends_with(":")
    return where(~leads_in, texts, _read).scatter(leads_in.arg_true(), "working")


def _read(texts: pl.Series) -> pl.Series:
    """The first test that holds decides, and later ones never see that text."""
    found = pl.repeat(None, len(texts), dtype=CLOSING, eager=True)
    left = _excerpts(texts).to_frame("text").with_row_index("row").filter(pl.col("text") != "")
    for code, test in _TESTS:
        if left.is_empty():  # to compile a pattern takes longer than to match a few texts
            break
        holds = test(left["text"]).fill_null(False)
        found.scatter(left["row"].filter(holds), code)
        left = left.filter(~holds)
    return found.scatter(left["row"], "other")


def _excerpts(texts: pl.Series) -> pl.Series:
    excerpts = edges(texts, HEAD, TAIL, " ~\n~ ")
    return excerpts.str.replace_many(["’", "*", "`"], ["'", "", ""]).str.to_lowercase().str.strip_chars()


def _has(*patterns: str) -> Test:
    return lambda texts: reduce(or_, (texts.str.contains(pattern) for pattern in patterns))


def _outside(spans: str, test: Test) -> Test:
    """`test`, which must still hold once `spans` are cut out."""
    return lambda texts: where(test(texts), texts, lambda hits: test(hits.str.replace_all(spans, " ~")))


def _hands_off(texts: pl.Series) -> pl.Series:
    return where(texts.str.contains(HANDOFF_HINT), texts, _has(HANDOFF))


def _takes_leave(texts: pl.Series) -> pl.Series:
    def asks_nothing(brief: pl.Series) -> pl.Series:
        return ~brief.str.contains(QUESTION) | brief.str.contains("anything else", literal=True)

    return where(texts.str.contains(COURTESY) & (texts.str.len_bytes() < HEAD), texts, asks_nothing)


_TESTS: tuple[tuple[str, Test], ...] = (
    ("working", _has(NEXT_STEP)),
    ("handoff", _hands_off),
    ("unfinished", _outside(EXCUSED, _has(ADMISSION))),
    ("done", _has(ANNOUNCED)),
    ("question", _has(AWAITING)),
    ("done", _outside(UNASSERTED, _has(*DONE))),
    ("unfinished", _has(REGRET)),
    ("courtesy", _takes_leave),
    ("question", _has(QUESTION)),
)
