"""Masking secrets, addresses, and card and phone numbers before anything is stored. Ids stay, or users would merge.

No pattern takes in a quote or half an escape, so JSON stays JSON. Each is valid in both Python and polars.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ...signals.schema import FIELDS, NAMES, Holds

# Raise it when more is masked: the next run then masks stored events again.
MASK_VERSION = 2

_Mark = Callable[[str], str]  # what stands for a value


@dataclass(frozen=True)
class _Rule:
    """The pattern's group 1 is kept and the rest is masked, unless `judge` gives the match's replacement itself."""

    kind: str
    pattern: str
    judge: Callable[[re.Match[str], _Mark], str] | None = None
    # A part of every match that is quicker to find: one that starts with fixed text, or that several rules share.
    needs: str = ""

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def mask(self, text: str, matches: list[str], digests: bool, salt: str) -> str:
        """`matches` are what polars found, as Python's own search is thirty times slower."""

        def mark(value: str) -> str:
            return _pseudonym(self.kind, value, salt) if digests else f"[{self.kind}]"

        pieces, done = [], 0
        for match in matches:
            if found := self.compiled.search(text, max(text.find(match, done), done)):
                pieces += (text[done : found.start()], (self.judge or _always)(found, mark))
                done = found.end()
        return "".join([*pieces, text[done:]])


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _pseudonym(kind: str, value: str, salt: str) -> str:
    """Every card or phone number can be tried in turn, so these have a digest only with the store's salt."""
    if kind in ("card", "phone"):
        return f"[{kind}-{digest(salt + value)}]" if salt else f"[{kind}]"
    return f"[{kind}-{digest(value)}]"


def _rest(found: re.Match[str]) -> str:
    return found[0][len(found[1]) :]


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - 10, 0) : found.start()]


def _always(found: re.Match[str], mark: _Mark) -> str:
    return found[1] + mark(_rest(found))


_COLOUR = r"(?:(?:\x1b|\\+(?:u001[bB]|033|e|x1b))\[[0-9;]*[mK])"
_START = rf"(^|{_COLOUR}|\\[nrt]|\\u00[0-9a-fA-F]{{2}}|%[0-9A-F]{{2}}|[^A-Za-z0-9\\])"
_QUOTE = r"""\\*["']"""
_VALUE = r"""[^\s"'`\\,;&<>(){}\[\]$\x1b]"""
_WORD = r"""[^\s"'\\\x1b]"""

_LETTER = "A-Za-z0-9À-ӿ_"  # not `\w`, which would take in the sentence around an address in Japanese or Chinese
_LOCAL_PART = rf"(?:[{_LETTER}.%+-]|\\+u[0-9a-fA-F]{{4}}){{1,64}}"
_AT_DOMAIN = rf"@[{_LETTER}-]+(?:\.[{_LETTER}-]+)*\.[A-Za-z]{{2,}}"
_EMAIL = rf"(\\+[nrtbf]|^|[^\\])(?:{_LOCAL_PART}{_AT_DOMAIN})+"

_KEY_FORMATS = (
    r"sk-(?:(?:proj|ant|svcacct|admin|or|lf)-[A-Za-z0-9_-]{12}|[A-Za-z0-9_-]{0,40}[A-Za-z0-9]{14})[A-Za-z0-9_-]*",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}",
    r"(?:gh[pousr]_|github_pat_|glpat-|pypi-AgE|lsv2_|GOCSPX-|dop_v1_|shpat_)[A-Za-z0-9_-]{20,}",
    r"(?:hf_|gsk_|npm_|xai-|whsec_|pplx-)[A-Za-z0-9]{24,}",
    r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}",
    r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{20,}",
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
)
_KEY = "(?:" + "|".join(_KEY_FORMATS) + ")"

_PEM_BEGIN, _PEM_END = (rf"-----{word} [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----" for word in ("BEGIN", "END"))
_PLAIN_PEM = rf"(){_PEM_BEGIN}(?:[A-Za-z0-9+/=\s:,]|\\+[nr/]|-[A-Za-z0-9])*{_PEM_END}"
_PEM_PIECE = re.compile(r"\\+(?:u[0-9a-fA-F]{4}|[nrtbf/])|\b(?:true|false|null)\b|([A-Za-z0-9+/][A-Za-z0-9+/=]{3,})")
_PEM_LINE = re.compile(r"[A-Za-z0-9+/]{40}")
_LONGEST_PEM = 16_000


def _key_body(found: re.Match[str], mark: _Mark) -> str:
    """Lines with numbers, a `grep` prefix or quotes, or a key of which only the start or the end is shown."""

    def masked(part: str, shortest: int) -> str:
        def piece(one: re.Match[str]) -> str:
            is_body = one[1] and (len(one[1]) >= shortest or one[1].endswith("=")) and not one[1].isdigit()
            return mark(one[1]) if is_body else one[0]

        return _PEM_PIECE.sub(piece, part) if _PEM_LINE.search(part) else part

    parts = re.split(f"({_PEM_BEGIN}|{_PEM_END})", found[0])
    for place in range(0, len(parts), 2):
        part = parts[place]
        opened, closed = place > 0 and "BEGIN" in parts[place - 1], "END" in "".join(parts[place + 1 : place + 2])
        if opened and closed and len(part) < _LONGEST_PEM:
            parts[place] = masked(part, 4)
        elif opened or closed:
            parts[place] = masked(part, 24)
    return "".join(parts)


_PASSWORD = r"password|passwd|passphrase|pwd|[_.]pass"
_NAME = (
    rf"(?i:{_PASSWORD}|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|master|subscription)[_-]?key(?:_base)?)"
)
_ASSIGNED = (
    rf"{_NAME}{_COLOUR}*(?:{_QUOTE}\]?)?(?:: ?[A-Za-z\[\]| ]{{3,20}})??"
    rf"(?:[ \t]|\\+t)*(?::=|=>|[:=])(?:[ \t]|\\+t|{_COLOUR})*"
)
_NAMES_PASSWORD = re.compile(rf"(?i){_PASSWORD}")
_CREDENTIAL_TOKEN = re.compile(r"(?i)(?:access|auth|session|api|refresh|bot|bearer|secret|github|gh|hf|slack)[_-]?$")
_CODE = re.compile(r"[A-Za-z_]+(?:[._][A-Za-z_]+)+[.:]?|_?[a-z]+(?:[A-Z][a-z]+)+|(?:[A-Z][a-z]+){2,}|[\W_]+|!!.*")
_NOT_A_VALUE = re.compile(
    rf"(?i:{_NAME}s?|pass|string|str|bytes|boolean|none|null|nil|true|false|undefined|required|optional|await|async"
    r"|function|lambda|return|self|this)[.:?!]?"
)


def _is_secret(found: re.Match[str], value: str) -> bool:
    """Most things called `token` are a parser's or a model's, and `PWD` is a folder."""
    name = found[1].lower()
    if name.startswith("token") and not (found[1].startswith("TOKEN=") or _CREDENTIAL_TOKEN.search(_before(found))):
        return len(value) >= (8 if re.search(r"\d", value) else 20)
    if name.startswith(("pwd", "credential")) and value.startswith(("/", "~", ".", "include", "same-origin")):
        return False
    return len(value) >= (4 if _NAMES_PASSWORD.match(name) else 6)


def _quoted_value(found: re.Match[str], mark: _Mark) -> str:
    value = _rest(found)
    if not _NAMES_PASSWORD.match(found[1]):  # only a password has spaces
        value = value.partition(" ")[0]
    return found[1] + mark(value) + _rest(found)[len(value) :] if _is_secret(found, value) else found[0]


def _bare_value(found: re.Match[str], mark: _Mark) -> str:
    """Code assigns names and calls where a config or a shell assigns the secret itself."""
    value, is_setting = _rest(found), re.fullmatch(r"[A-Z_]+=|Pwd=|Password=", found[1])
    is_call = found.string.startswith(("(", "["), found.end())
    is_json = re.match(rf"\w+{_QUOTE}", found[1]) and found[1].rstrip().endswith(":")
    if is_json and value.isdigit() and _NAMES_PASSWORD.match(found[1]):
        return found[1] + _as_json(found, mark(value))
    is_code = is_call or is_json or (not is_setting and (_CODE.fullmatch(value) or _NOT_A_VALUE.fullmatch(value)))
    return _always(found, mark) if not is_code and _is_secret(found, value) else found[0]


def _argument(found: re.Match[str], mark: _Mark) -> str:
    is_prose = re.search(r"(?:key|token|secret) $", found[1]) and re.fullmatch(r"[a-z]{1,8}\W*", _rest(found))
    return found[0] if is_prose else _always(found, mark)


def _url_password(found: re.Match[str], mark: _Mark) -> str:
    """`host:8080/@name` has a port and a path. The mark has no digest, as URLs that differ only here are the same."""
    return found[0] if re.match(r"\d{1,5}/|\[secret\]|[${]", _rest(found)) else f"{found[1]}[secret]@"


def _as_json(found: re.Match[str], mark: str) -> str:
    """A number that stands bare in JSON becomes a string."""
    if found.string[:1] not in "{[" or found.string.rstrip()[-1:] not in "}]":
        return mark
    quotes = re.sub(r"\\.", "", found.string[: found.end()]).count('"')
    return mark if quotes % 2 else f'"{mark}"'


def _ends_a_number(found: re.Match[str]) -> bool:
    return not re.match(r"[A-Za-z0-9_]|[.-]\d", found.string[found.end() : found.end() + 2])


def _card(found: re.Match[str], mark: _Mark) -> str:
    if re.match(r"[23]\d{3}( \d{4}){4}", found.string[found.end(1) : found.end() + 5]):  # a list of tickets or years
        return found[0]
    digits = [int(digit) for digit in reversed(_rest(found)) if digit.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return found[1] + _as_json(found, mark(_rest(found))) if luhn % 10 == 0 and _ends_a_number(found) else found[0]


def _phone(found: re.Match[str], mark: _Mark) -> str:
    value = _rest(found)
    digits, is_named = re.sub(r"\D", "", value), bool(re.search("[:=]|is", found[1]))
    is_other = re.fullmatch(r"\+?\d+\.\d+|\+?\d{1,3}(\.\d{1,3}){3}|\+?\d{4}-\d\d-\d\d.*", value)
    if is_named and re.search(r"(?i:smart|head|micro|auto|ho|in|mo)$", _before(found)):
        return found[0]
    is_phone = (7 if is_named else 10) <= len(digits) <= 15 and not is_other and _ends_a_number(found)
    return found[1] + _as_json(found, mark(value)) if is_phone else found[0]


_NUMBER_START = r"(^|\\[nrt]|[^A-Za-z0-9\\._/+-])"
_CARD = r"(?:[2-6][0-9]{3}(?:[ -]?[0-9]{4}){3}|3[47][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{5})"
_PHONE = (
    r"(?:\+[1-9][0-9]{0,2}(?:[ -]?\([0-9]{1,4}\))?(?:[ .-]?[0-9]){7,13}"
    r"|(?:1-)?(?:\([2-9][0-9]{2}\) ?[0-9]{3}[ .-]|[2-9][0-9]{2}-[0-9]{3}-|[2-9][0-9]{2}\.[0-9]{3}\.)[0-9]{4})"
)
_NAMED_PHONE = (
    rf"((?i:phone|mobile|tel)(?i:[_ ]?(?:number|no))?(?:(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?| is ))"
    r"\+?\(?[0-9](?:\)?[ .-]?\(?[0-9]){6,14}"
)
_OPTION = r"--(?:[a-z]+-)*(?:password|passwd|passphrase|pass|token|secret|api-key|access-key)[ =]"
_LOGIN = rf"curl [^\n|;]{{0,300}}?(?:-[A-Za-z]*u ?|--user[ =])(?:{_QUOTE})?[A-Za-z0-9_.@-]+:"
_CLIENTS = r"(?:mysql[a-z]* [^\n|;]{0,100}?-p|sshpass -p ?|docker login [^\n|;]{0,100}?-p )"
_AUTHORISATION = rf"(?:[Bb]earer|[Aa]uthorization(?:{_QUOTE})?: ?(?:{_QUOTE})?(?:Basic|[Tt]oken)) "

_RULES = (
    _Rule("secret", _PLAIN_PEM),
    _Rule("secret", rf"(?s)^.*?(?:{_PEM_BEGIN}|{_PEM_END}).*", _key_body, needs="PRIVATE KEY"),
    _Rule("secret", _START + _KEY, needs=_KEY),
    _Rule("secret", rf"({_AUTHORISATION})[A-Za-z0-9._~+/=-]{{12,}}"),
    _Rule("secret", rf"""((?:{_OPTION}|{_CLIENTS}){_QUOTE})[^\s"'\\$\[][^\n"'\\]{{3,80}}"""),
    _Rule("secret", rf"""({_OPTION}|{_LOGIN}|{_CLIENTS})[^\s"'\\$<{{\[-]{_WORD}{{3,}}""", _argument),
    _Rule("secret", r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|[?&]sig=)[A-Za-z0-9/%_-]{8,}"),
    _Rule("secret", rf"""({_ASSIGNED}[bru]?{_QUOTE})[^\s"'\\$\[{{<,)][^\n"'\\]{{3,}}""", _quoted_value, _ASSIGNED),
    _Rule("secret", rf"({_ASSIGNED})[^\s\"'`\\,;&<>(){{}}\[\]$\x1b=:](?:{_VALUE}|\$){{3,}}", _bare_value, _ASSIGNED),
    _Rule("secret", r"""(://[^\s/:"'\\\[]*:)[^\s"'\\,<>]{1,100}@""", _url_password),
    _Rule("email", _EMAIL, needs=_AT_DOMAIN),
    _Rule("card", _NUMBER_START + _CARD, _card, needs=f"{_CARD}|{_PHONE}"),
    _Rule("phone", _NAMED_PHONE, _phone),
    _Rule("phone", _NUMBER_START + _PHONE, _phone, needs=f"{_CARD}|{_PHONE}"),
)
# Nearly all text holds none of these, and one pass for them is many times faster than the rules.
_HINT = (
    r"@|PRIVATE KEY|sk-[A-Za-z0-9_-]{14}|k_live_|k_test_|gh[pousr]_[A-Za-z0-9]{20}|github_pat_|glpat-|pypi-AgE|lsv2_"
    r"|GOCSPX|dop_v1_|shpat_|hf_|gsk_|npm_|xai-|whsec_|pplx-|xox|xapp-|AKIA|ASIA|AIza|ya29|SG\.|eyJ|earer |uthorization"
    r"|hooks\.slack|/webhooks/|sig=|curl |mysql|sshpass|docker login|-(?:pass[a-z]*|token|secret|key) "
    r"""|(?i-u:word|swd|phrase|pwd|pass|ecret|oken|ntials?|key|y_base|phone|mobile|tel|number|_no)"""
    r"""[\\"'\] \t]*[:=\x1b]"""
    r"""|(?i-u:word|ecret|oken|key)\\+[tu]|(?i-u:phone|mobile|number) is [0-9(]|(?i-u:phone ?no)"""
    r"|\+[1-9][0-9 .()-]{9}|[0-9]{3}(?:\) ?|[.-])[0-9]{3}[ .-][0-9]{4}|[0-9]{15}"
    r"|[0-9]{4}(?:(?:[ -][0-9]{4}){3}|[ -][0-9]{6}[ -][0-9]{5})"
)

# Ids are compared with what `forget` is given. Prose is only read; the rest is compared or grouped by, so a masked
# value there carries a digest, and different values stay different.
_UNMASKED = (Holds.ID, Holds.NUMBER)


def mask_events(events: pl.DataFrame, salt: str = "") -> pl.DataFrame:
    fields = [field for field in FIELDS.values() if field.holds not in _UNMASKED and field.name in events.columns]
    return events.with_columns(
        mask_text(events[field.name]) if field.holds is Holds.PROSE else mask_with_digests(events[field.name], salt)
        for field in fields
    )


def mask_columns(table: pl.DataFrame, names: Iterable[str], salt: str = "") -> pl.DataFrame:
    return table.with_columns(mask_with_digests(table[name], salt) for name in names if table.schema[name] == pl.String)


def mask_text(texts: pl.Series) -> pl.Series:
    return _masked(texts, digests=False)


def mask_with_digests(texts: pl.Series, salt: str = "") -> pl.Series:
    if texts.null_count() == len(texts):
        return texts
    values = (texts.explode(empty_as_null=True) if texts.dtype == NAMES else texts).drop_nulls().unique()
    masked = _masked(values, digests=True, salt=salt)
    if not (changed := values != masked).any():
        return texts
    old, new = values.filter(changed), masked.filter(changed)
    return texts.list.eval(pl.element().replace(old, new)) if texts.dtype == NAMES else texts.replace(old, new)


def pseudonymise(text: str, salt: str = "") -> str:
    return mask_with_digests(pl.Series([text]), salt).item()


def pseudonyms(value: str, salt: str) -> set[str]:
    """Whatever a value may have become: beside a name such as `phone`, it is masked though it has no telling form."""
    return {pseudonymise(value, salt), *(_pseudonym(rule.kind, value, salt) for rule in _RULES)}


def _masked(texts: pl.Series, *, digests: bool, salt: str = "") -> pl.Series:
    if texts.null_count() == len(texts) or not len(rows := texts.str.contains(_HINT).arg_true()):
        return texts
    suspects = texts.gather(rows)
    distinct = suspects.unique()  # agents read the same files again and again
    masked = _by_rules(distinct, digests, salt)
    changed = distinct != masked
    return _with(texts, rows, suspects.replace(distinct.filter(changed), masked.filter(changed)))


def _by_rules(suspects: pl.Series, digests: bool, salt: str) -> pl.Series:
    holding = {"": pl.int_range(len(suspects), eager=True)}
    for rule in _RULES:
        if rule.needs not in holding:
            holding[rule.needs] = suspects.str.contains(rule.needs).arg_true()
        hits = holding[rule.needs]
        if not len(hits) or not len(hits := hits.filter(suspects.gather(hits).str.contains(rule.pattern))):
            continue
        found = suspects.gather(hits)
        if rule.judge or digests:
            pairs = zip(found, found.str.extract_all(rule.pattern).to_list(), strict=True)
            masked = pl.Series([rule.mask(text, matches, digests, salt) for text, matches in pairs], dtype=pl.String)
        else:
            masked = found.str.replace_all(rule.pattern, f"${{1}}[{rule.kind}]")
        suspects = _with(suspects, hits, masked)
    return suspects


def _with(texts: pl.Series, rows: pl.Series, new: pl.Series) -> pl.Series:
    """`scatter` would copy every text."""
    places = pl.int_range(len(texts), eager=True).scatter(rows, pl.int_range(len(new), eager=True) + len(texts))
    return pl.concat([texts, new], rechunk=True).gather(places)
