"""The three cards above the leaderboard: which arm, how sure, at what cost."""

from streamlit.delta_generator import DeltaGenerator

from ...pipelines.api import views
from .. import address, cautions, ui
from ..view import View

_AHEAD = "Clearly ahead"


def cards(place: DeltaGenerator, view: View, standing: views.Standing) -> None:
    sureness = _doubt(view, standing) or (_AHEAD, "Checking the guardrails…")
    _draw(place, view, standing, *sureness, ship=False)


def confirm(place: DeltaGenerator, view: View, standing: views.Standing) -> None:
    """Only `compare` can say "ship it": it minds the guardrails, and holds however often one looks."""
    if not standing.ranked or _doubt(view, standing):
        return
    leader, rival = standing.ranked[0]["arm"], _rival(view, standing)["arm"]
    found = view.explorer.compare(view.scope, {view.component: leader}, {view.component: rival})
    if found.verdict == "better":
        _draw(
            place,
            view,
            standing,
            _AHEAD,
            f"It leads every arm, and beats {rival} with no guardrail at risk.",
            ship=True,
        )
        return
    guardrails = (row for row in found.signals.to_dicts() if row["role"] == "guardrail")
    doubts = {row["signal"]: row["verdict"] for row in guardrails if row["verdict"] in ("worse", "unknown")}
    if worse := [view.explorer.title(name) for name, verdict in doubts.items() if verdict == "worse"]:
        _draw(
            place,
            view,
            standing,
            "Ahead on average only",
            f"It is worse than {rival} on {views.listed(worse)}.",
            ship=False,
        )
        return
    guarded = views.listed(map(view.explorer.title, doubts))
    why = f"It could still prove worse than {rival} on {guarded}." if doubts else "The lead could still fade."
    wait = f" About {views.counted(found.days_needed, 'more day')} would tell." if found.days_needed else ""
    early = "Too early to switch" if view.explorer.role(view.component, rival) else "Ahead, not yet confirmed"
    _draw(place, view, standing, early, why + wait, ship=False)


def _rival(view: View, standing: views.Standing) -> views.Row:
    """The incumbent, or the runner-up where the incumbent leads or is not ranked here."""
    return next(
        (arm for arm in standing.ranked[1:] if view.explorer.role(view.component, arm["arm"])), standing.ranked[1]
    )


def _doubt(view: View, standing: views.Standing) -> tuple[str, str] | None:
    if cautions.findings(view, "fail").height:
        return "Not to be trusted", "A check failed, so the figures may be biased."
    if standing.disputed:
        return "Disputed", "Users who left without feedback could reverse the result."
    if rivals := [arm["arm"] for arm in standing.contenders[1:]]:
        return "Too close to call", f"{views.listed(rivals, 3)} could be as good or better."
    if standing.design == "observational":
        return "Ahead, but unproven", "The arms may have had different work. A randomised trial would tell."
    return None


def _draw(place: DeltaGenerator, view: View, standing: views.Standing, sureness: str, why: str, *, ship: bool) -> None:
    component, leader, rival = view.component, standing.ranked[0], _rival(view, standing)
    role = view.explorer.role(component, rival["arm"]) or "runner-up"
    cost, against = leader["cost_per_session"], views.cost_against(leader, rival)
    compare = address.link("compare", {f"a.{component}": leader["arm"], f"b.{component}": rival["arm"]})
    leading = "Level at the top" if standing.ranked[1]["rank"] == 1 else f"The leading {component}"
    with place:
        ui.cards(
            ui.card(
                f"The {component} to ship" if ship else leading,
                view.arm(leader["arm"]),
                ui.tag("a", f"Compare it with {rival['arm']} →", href=compare),
            ),
            ui.card("How sure", sureness, why),
            ui.card(
                "What it costs",
                "Not known" if cost is None else f"{views.figures.money(cost)} a session",
                f"{against[:1].upper()}{against[1:]}, the {role}. " if against else "",
                "Its sessions have no price."
                if cost is None
                else ui.tag("a", "All\u00a0costs\u00a0→", href=address.link("cost")),
            ),
        )
