"""Why a figure is missing or needs care. Code decides on these types; `wording` puts them into sentences."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum, auto


class Cause(StrEnum):
    """Why an arm is not ranked. The leaderboard stores these codes, so one is never renamed."""

    ONLY_ARM = auto()
    NO_SIGNAL = auto()
    NO_WEIGHT = auto()
    NOT_DRAWN = auto()
    TOO_MANY_ARMS = auto()
    TOO_FEW_SHARED_CASES = auto()
    NO_SHARED_DAY = auto()
    OTHER_ERA = auto()
    NO_SHARED_PERIOD = auto()
    NO_SHARED_PERSON = auto()
    NO_SHARED_DRAW = auto()
    NO_SHARED_CASE = auto()
    NOT_SCORED_TOGETHER = auto()
    COLLINEAR = auto()
    ENTANGLED = auto()
    NO_OVERLAP = auto()
    TOO_LITTLE_DATA = auto()
    FEW_CLUSTERS = auto()
    FEW_RIVALS = auto()
    OTHERS_TOO_SMALL = auto()
    ZERO_REFERENCE = auto()


@dataclass(frozen=True)
class Unranked:
    cause: Cause
    names: tuple[str, ...] = ()  # the collinear components, the signal with too little data, or another era's arms
    count: int = 0  # the shared cases that it ran, its comparable sessions, or the most arms that are ranked
    of: int = 0  # all the shared cases, or the clusters that those sessions come from
    nouns: tuple[str, str] = ("user", "users")  # for one and for several of those clusters, or of the people
    others_compared: bool = False
    needed: int = 0  # clusters

    @property
    def mends_with_data(self) -> bool:
        return self.cause in (Cause.TOO_LITTLE_DATA, Cause.FEW_CLUSTERS, Cause.FEW_RIVALS, Cause.OTHERS_TOO_SMALL)


class Doubt(StrEnum):
    """What a reader of an arm's rank must know. Stored, as a `Cause` is."""

    ADJUSTED_FOR_TIME = auto()  # observational, as are the next three
    ADJUSTED_FOR_CONTEXT = auto()
    WITHIN_PEOPLE = auto()
    BETWEEN_PEOPLE = auto()
    INCLUDES_COMPONENT = auto()  # another component moves with this one
    DISPUTED = auto()  # a signal's effect changes sign when it is counted per assigned session
    FAILED_CHECK = auto()
    OPEN_ALERT = auto()
    RETIRED = auto()
    UNJUDGED = auto()  # the interval allows for attempts without a verdict
    GUESSED_LABELS = auto()  # the interval allows for misread replies, as in the next two
    SMALL_AUDIT = auto()
    OLD_AUDIT = auto()  # many sessions arrived after the draw
    AUDITED = auto()  # an audit corrects the estimate


BARRING = (Doubt.OPEN_ALERT, Doubt.RETIRED)  # nothing recommends such an arm
RETIRED_AFTER = timedelta(7)  # without a session, while other arms had some


@dataclass(frozen=True)
class Caveat:
    doubt: Doubt
    names: tuple[str, ...] = ()  # the other components, or the signals concerned
    count: int = 0  # the audited sessions
    needed: int = 0  # how many it takes for an audit to count


@dataclass(frozen=True)
class Reversal:
    """Two arms whose gap is another when everyone is pooled. Both gaps are the first arm less the second."""

    arms: tuple[str, str]
    pooled: float
    within: float


@dataclass(frozen=True)
class Basis:
    """Whose sessions an observational answer rests on."""

    within: bool
    nouns: tuple[str, str]  # for one person, and for several
    people: int
    switchers: int  # those of them who used more than one of the arms compared
    anonymous: int  # sessions of nobody's
    few: bool  # too few people to speak for any others
    reversal: Reversal | None = None


@dataclass(frozen=True)
class Shift:
    """The arms that lost and gained most between two windows, with their shares of the sessions before and after."""

    component: str
    lost: str
    lost_shares: tuple[float, float]
    gained: str
    gained_shares: tuple[float, float]


@dataclass(frozen=True)
class Controls:
    """What a before-and-after could hold fixed, and what it could not."""

    nouns: tuple[str, str] | None  # for one person and for several, where the sessions say whose they are
    within: bool
    people: int
    components: tuple[str, ...]
    weekdays: bool
    switched: tuple[Shift, ...]  # not held fixed, and so part of the change
    shifted: tuple[Shift, ...]  # held fixed, though their mix moved
    left_out: int  # sessions
    by_day: bool  # the intervals allow for the variation between days


class Lack(StrEnum):
    """What a comparison of two sides is short of."""

    SESSIONS = auto()
    OVERLAP = auto()
    COLLINEAR = auto()  # the sides also differ in another component, always
    SHARED_PEOPLE = auto()  # each side has the sessions, but of its own people
    CASES = auto()
    CLUSTERS = auto()
    SWITCHERS = auto()  # clusters of people who used both sides
    USERS = auto()  # more sessions of the same users do not mend this, or the next
    EVEN_USERS = auto()
    GOOD_OUTCOMES = auto()
    BAD_OUTCOMES = auto()
    VALUES = auto()  # of a metric, other than 0


OF_USERS = (Lack.USERS, Lack.EVEN_USERS)


@dataclass(frozen=True)
class Shortfall:
    lack: Lack
    needed: int = 0
    present: float = 0
    of: str = ""  # what those clusters are, or the other components
