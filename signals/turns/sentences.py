"""Cut a message down to the sentences that the person wrote, as lower-case tokens. Pastes become single marks."""

import polars as pl

OPEN, CLOSE = "<", ">"
_CODE, _PASTED_ERROR, _QUOTE = "⌨", "⌧", "❝"

# A verdict comes at the start of a message, or after a paste at its end. These bound the work on any message.
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 2000, 500
LONGEST_READ = _HEAD_CHARACTERS + _TAIL_CHARACTERS
_FIRST_SENTENCES, _LAST_SENTENCES = 5, 2
_SENTENCE_TOKENS = 48

_EDGE = r"(?-u:\b)"
_ERROR = (
    rf"{_EDGE}(?:[A-Za-z.]+(?:Error|Exception)(?::| at )|Traceback \(|Uncaught |Segmentation fault|ERROR|ERR!"
    rf"|FAIL(?:ED)?{_EDGE}|E[A-Z]{{4,12}}:|[Ee]rror(?:\[[A-Z0-9]+\]| TS[0-9]+):|(?:panic|fatal|Error): )|^error: "
    r"|: (?:error: |syntax error|undefined: |command not found|No such file)|\*\*\* \[|\[error\]"
)
_MACHINE_LINE = (
    r"^(?:(?: {2,}|\t)[^\s*•0-9-]|[ \t]*(?:[$>{}|│⎿❯➜]|<[a-z/]|//|#!|@@|[0-9]{4}-[0-9]{2}-|\[?[0-9]{2}:[0-9]{2}:)).*$"
    r"|^.*(?:\{|\);|\};)[ \t]*$"
)
_PASTES = (
    (r"(?s)```(.*?)(?:```|$)", "\x01${1}\x02"),
    (
        r"\x01[^\x02]*(?:[Ee]rror(?::| )|ERROR|Exception|FAIL|[Ff]ailed|fatal|panic|refused|denied)[^\x02]*\x02",
        _PASTED_ERROR,
    ),
    (r"\x01[^\x02]*\x02", _CODE),
    (rf"(?m)(?:{_ERROR}|^\S+\.[a-z]+:[0-9]+:[0-9]+: ).*$", _PASTED_ERROR),
    (rf"(?m){_MACHINE_LINE}", _CODE),
    # A run of pastes is one, and ends the sentence that introduces it.
    (rf"[\s{_CODE}]*{_PASTED_ERROR}[\s{_CODE}{_PASTED_ERROR}]*", f" {_PASTED_ERROR}\n"),
    (rf"\s*{_CODE}[\s{_CODE}]*", f" {_CODE}\n"),
    (r'"[^"\n]{1,200}"|“[^”\n]{1,200}”|«[^»\n]{1,200}»|„[^“\n]{1,200}“|「[^」\n]{1,200}」', _QUOTE),
)
_FOLDED = {
    **dict(zip("áàâãäåéèêëíìîïóòôõöúùûüçñё’‘ʼ–", "aaaaaaeeeeiiiiooooouuuucnе'''—", strict=True)),
    "ß": "ss",
    "œ": "oe",
    " - ": "—",
    " :)": "👍",
    ":-)": "👍",
    " :(": "👎",
    ":-(": "👎",
    " <3": "👍",
}
_SPELLINGS = (
    (
        r"`[^`\n]+`|https?://\S+|@[a-z][a-z0-9_./-]*[a-z0-9]|[a-z0-9-]+(?:[/_][a-z0-9.-]*[a-z0-9]|\.[a-z0-9]{1,4}(?-u:\b))+",
        " 0 ",
    ),  # names in code
    (r"(?m)\[(?:image|pasted)[^\]\n]*\]|^ *[0-9]{1,2}[.)] ", " "),
    (rf"{_EDGE}(qu|[cdjlmnst])'", "${1} "),  # French elision
    ("'", ""),
    (r"(a)aa+|(e)ee+|(i)ii+|(o)oo+|(u)uu+|(s)ss+|(y)yy+|(h)hh+|(m)mm+", "$1$2$3$4$5$6$7$8$9"),
)
_SENTENCE = r"[\p{L}\p{N}\p{So}¿][^.?!。\n]*[.?!。]*|\?+"
# Scripts without spaces are read a character at a time.
_TOKEN = r"[a-z0-9а-яіїєґ]{1,24}|[\p{L}\p{So},:;、—?¿]"


def split_sentences(texts: pl.Series) -> pl.DataFrame:
    """The columns `message` (its place in `texts`) and `tokens`, with at least one row for each message."""
    prose = _replace(_ends(pl.col("text")).str.strip_chars().str.replace_all("\r", "").str.normalize("NFKC"), _PASTES)
    found = pl.col("found")
    last = found.list.slice(_FIRST_SENTENCES).list.tail(_LAST_SENTENCES)
    return (
        texts.to_frame("text")
        .select(found=_fold(prose).str.extract_all(_SENTENCE))
        .select(pl.concat_list(found.list.head(_FIRST_SENTENCES), last))
        .with_row_index("message")
        .explode("found", empty_as_null=True)
        .select("message", tokens=_tokens(found.fill_null("")))
    )


def phrase_tokens(phrase: pl.Expr) -> pl.Expr:
    """A phrase in the form that it has inside `tokens`."""
    return _tokens(_fold(phrase.str.normalize("NFKC")))


def _ends(text: pl.Expr) -> pl.Expr:
    cut = text.str.head(_HEAD_CHARACTERS) + "\n" + text.str.tail(_TAIL_CHARACTERS).str.replace(r"^.*\n", "")
    return pl.when(text.str.len_chars() > LONGEST_READ).then(cut).otherwise(text)


def _replace(text: pl.Expr, replacements: tuple[tuple[str, str], ...]) -> pl.Expr:
    for pattern, replacement in replacements:
        text = text.str.replace_all(pattern, replacement)
    return text


def _fold(text: pl.Expr) -> pl.Expr:
    return _replace((" " + text).str.to_lowercase().str.replace_many(_FOLDED), _SPELLINGS)


def _tokens(sentence: pl.Expr) -> pl.Expr:
    return OPEN + sentence.str.extract_all(_TOKEN).list.head(_SENTENCE_TOKENS).list.join(CLOSE + OPEN) + CLOSE
