"""What a user's message says of the agent's turn, and whether it is a reply within a task or a new request."""

from threading import Lock

import polars as pl
from cachetools import FIFOCache

from ..patterns import any_of, once_each, where, words
from ..rows import first_case, of_type
from .turns import label_turns

# A reply up to this long that follows the agent's question is taken as its answer.
BRIEF_CHARACTERS = 80

_FILLERS = words("""
    y yes yeah yep yup no nope ok okay k kk sure fine right alright please pls now and then so just let'?s lets
    go ahead on continue proceed resume carry keep going do it that this both all them try again retry one more
    sounds looks lgtm good great perfect nice cool excellent awesome done approved? agreed? correct exactly works worked
    thanks thank thx ty you very much a lot cheers got is was working
    да нет ок окей хорошо ладно давай давайте продолжай продолжи продолжайте дальше делай пожалуйста
    спасибо отлично супер
    так ні добре гаразд продовжуй далі роби будь ласка дякую чудово
    s[ií] vale dale claro adelante contin[uú]a sigue hazlo por favor muchas gracias perfecto de acuerdo
    sim n[aã]o pode seguir continuar segue prossiga beleza muito obrigad[oa] valeu perfeito [oó]timo
    ja nein gut bitte weiter mach mache das passt genau gerne? danke vielen dank super perfekt
    oui non d'accord vas-y allez-y continuez merci beaucoup parfait s'il te vous pla[iî]t
    はい いいえ うん 了解 続けて 続き 進めて ください
    お願い します おねがい ありがとう ございます どうぞ 完璧 です それで を
    好 的 是 对 行 嗯 可以 请 继续 繼續 吧 谢谢 謝謝 了 没问题 完美
    네 예 응 아니요 좋아요? 계속 진행 해 줘 주세요 고마워요? 감사합니다
""")
_GO_AHEAD = rf"(?i)^[\W\d]*(?:{_FILLERS}[\W\d]*)*$"
_REPLY = pl.Enum(["go_ahead", "brief", "long"])

_TROUBLE = r"(?:error|failure|crash|bug|issue|problem|exception|traceback|stack ?trace|panic)"
_RUN_AND = r"\b(?:run|try|execute)\b[^\n]*(?:\b(?:and|to|then|you'll|you will)|[,.]) "
_REPRODUCE = "(?i)" + any_of(rf"\b(?:reproduce|repro|replicate) (?:it\b|this\b|(?:\w+ ){{0,3}}{_TROUBLE})")
# Further into a message, such as a plan, these words are a step of its own testing.
_REQUEST_CHARACTERS = 400
_SHOW_ERROR = "(?i)" + any_of(
    rf"{_RUN_AND}(?:see|show|look at|read|tell me|paste|report) (?:\w+ ){{0,3}}(?:error|exception|traceback|stack)",
    rf"{_RUN_AND}(?:see|watch|confirm|show me|tell me) (?:\w+ ){{0,3}}(?:fail|crash|break)",
)

# Short messages recur from one chunk of a log to the next, and reading them is a large part of annotating.
_REMEMBERED_CHARACTERS = 200
_remembered: FIFOCache[str, tuple[str, str]] = FIFOCache(50_000)
_lock = Lock()


def annotate_replies(events: pl.DataFrame) -> list[pl.Series]:
    """`label` and `reply` (a bare go-ahead or thanks, brief, or long) of a user's message; whether the agent `asks`."""
    kinds = events.select(user=of_type("user"), assistant=of_type("assistant"))
    return [
        *where(kinds["user"], events["text"], lambda texts: once_each(texts, _read)).struct.unnest(),
        where(kinds["assistant"], events["text"], _ends_on_question).alias("asks"),
    ]


def wants_error(messages: pl.Series) -> pl.Series:
    return messages.str.contains(_REPRODUCE) | messages.str.head(_REQUEST_CHARACTERS).str.contains(_SHOW_ERROR)


def _read(messages: pl.Series) -> pl.Series:
    """Of distinct messages."""
    texts = messages.to_list()
    with _lock:
        known = {text: _remembered.get(text) for text in texts}
    if new := [text for text, reading in known.items() if reading is None]:
        readings = zip(label_turns(pl.Series(new)), _reply_kind(pl.Series(new)), strict=True)
        fresh = dict(zip(new, readings, strict=True))
        known.update(fresh)
        with _lock:
            _remembered.update((text, fresh[text]) for text in new if len(text) <= _REMEMBERED_CHARACTERS)
    return pl.DataFrame(list(known.values()), {"label": pl.String, "reply": _REPLY}, orient="row").to_struct()


def _reply_kind(texts: pl.Series) -> pl.Series:
    text = pl.lit(texts)
    long, go_ahead = text.str.len_chars() > BRIEF_CHARACTERS, text.str.head(BRIEF_CHARACTERS).str.contains(_GO_AHEAD)
    return pl.select(first_case([(long, "long"), (go_ahead, "go_ahead"), (~long, "brief")], _REPLY)).to_series()


def _ends_on_question(texts: pl.Series) -> pl.Series:
    ending = texts.str.strip_chars_end(" \t\r\n*_)\"'")
    return ending.str.ends_with("?") | ending.str.ends_with("？")
